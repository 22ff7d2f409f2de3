#include "runtime/protocol/points.h"

static void add(points *list, const char *name, struct role_range roles, const char *summary)
{
    VEC_PUSH(list, {xstrdup(name), roles, summary});
}

static void add_rows(points *list, const struct cluster *cluster, const char *prefix,
                     const plan *rows)
{
    VEC_EACH (row, rows)
        VEC_PUSH(list,
                 {xjoin(prefix, '.', row->name), actor_roles(cluster, row->actor), .row = row});
}

void points_list(const struct job *job, points *list)
{
    const struct cluster *cluster = &job->cluster;
    struct role_range chief = actor_roles(cluster, ACTOR_CHIEF);
    struct role_range workers = actor_roles(cluster, ACTOR_WORKERS);
    struct role_range ps = actor_roles(cluster, ACTOR_PS);
    struct role_range savers = job->protocol.trigger.by == BY_PS ? ps : chief;

    add(list, POINT_RESTORE_SELECT, chief, "before the folder is searched for a checkpoint");
    add_rows(list, cluster, "restore", &job->protocol.restore);
    add(list, "restore.rebase", chief, "all is loaded; step and versions are not yet set");
    add(list, POINT_RESTORE_DONE, chief, "every ps is ready to train");

    add(list, "train.pull", workers, "before a worker fetches values for a task");
    add(list, "train.push", workers, "before a worker sends a gradient to one ps");
    add(list, "train.apply", ps, "before a ps applies an update");

    add(list, "save.begin", savers, "a save is due");
    add_rows(list, cluster, "save", &job->protocol.save);
    add(list, "save.done", savers, "every writer has returned");
    VEC_EACH (row, &job->protocol.save) {
        if (row->op != OP_PRUNE)
            continue;
        struct role_range roles = actor_roles(cluster, row->actor);
        add(list, "prune.checkpoint", roles, "before an old checkpoint is deleted");
        add(list, "prune.file", roles, "before each of its files is deleted");
        break;
    }

    if (!cluster->evaluator)
        return;
    struct role_range evaluator = {cluster_roles(cluster) - 1, 1};
    add(list, "evaluate.select", evaluator, "before the evaluator looks for a new checkpoint");
    add(list, "evaluate.read", evaluator, "before it reads each state file");
    add(list, "evaluate.report", evaluator, "before it reports a result");
}

void points_free(points *list)
{
    VEC_EACH (point, list)
        free(point->name);
    VEC_FREE(list);
}
