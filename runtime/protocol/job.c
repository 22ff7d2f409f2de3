#include "runtime/protocol/job.h"

#include <strings.h>

int64_t ps_memory_size(const struct job *job)
{
    size_t size = 0;
    for (int ps = 0; ps < job->cluster.ps; ps++)
        size += store_memory_size(
            &job->model, &job->train,
            (struct partition){job->protocol.layout.routing, ps, job->cluster.ps});
    return (int64_t)size;
}

enum ckptsim_role role_kind(const struct cluster *cluster, int role)
{
    if (role < cluster->ps)
        return CKPTSIM_PS;
    if (role == cluster_chief(cluster))
        return CKPTSIM_CHIEF;
    return role < cluster->ps + cluster->workers ? CKPTSIM_WORKER : CKPTSIM_EVALUATOR;
}

struct role_name role_name(const struct cluster *cluster, int role)
{
    struct role_name name;
    enum ckptsim_role kind = role_kind(cluster, role);
    if (kind == CKPTSIM_PS)
        snprintf(name.text, sizeof name.text, "ps/%d", role);
    else if (kind == CKPTSIM_EVALUATOR)
        snprintf(name.text, sizeof name.text, "evaluator");
    else if (kind == CKPTSIM_CHIEF && cluster->named_chief)
        snprintf(name.text, sizeof name.text, "chief");
    else
        snprintf(name.text, sizeof name.text, "worker/%d",
                 role - cluster_chief(cluster) - cluster->named_chief);
    return name;
}

int role_find(const struct cluster *cluster, const char *name)
{
    if (strcasecmp(name, "chief") == 0)
        return cluster_chief(cluster);
    for (int role = 0; role < cluster_roles(cluster); role++)
        if (strcasecmp(name, role_name(cluster, role).text) == 0)
            return role;
    return -1;
}

struct role_range actor_roles(const struct cluster *cluster, enum actor actor)
{
    int ps = (int)cluster->ps;
    const struct role_range ranges[] = {
        [ACTOR_CHIEF] = {ps, 1},       [ACTOR_WORKERS] = {ps, (int)cluster->workers},
        [ACTOR_PS] = {0, ps},          [ACTOR_FIRST_PS] = {0, 1},
        [ACTOR_LAST_PS] = {ps - 1, 1},
    };
    return ranges[actor];
}
