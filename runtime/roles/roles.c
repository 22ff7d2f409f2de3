#include "runtime/roles/roles.h"

#include "runtime/roles/coordinator.h"
#include "runtime/roles/participant.h"

bool task_exists(const struct job *job, int task)
{
    const struct cluster *cluster = &job->cluster;
    return task <= coordinator_task(cluster) ||
           (job->checkpoint.async && plan_includes(job, PLAN_SAVE, task_role(cluster, task)));
}

void task_main(struct env *env, const struct job *job)
{
    const struct cluster *cluster = &job->cluster;
    if (env->task == coordinator_task(cluster))
        coordinator_main(env, job);
    if (env->task > coordinator_task(cluster))
        saver_main(env, job);
    if (role_kind(cluster, env->role) == CKPTSIM_PS)
        ps_main(env, job);
    if (role_kind(cluster, env->role) == CKPTSIM_EVALUATOR)
        evaluator_main(env, job);
    worker_main(env, job);
}
