#include <inttypes.h>
#include <stdio.h>

#include "runtime/plan/ops.h"

static int (*const ops[])(struct plan_run *, const struct act *) = {
    [OP_MKDIR] = op_mkdir, [OP_WRITE] = op_write,         [OP_READ] = op_read,
    [OP_SYNC] = op_sync,   [OP_RENAME] = op_rename,       [OP_REMOVE] = op_remove,
    [OP_PRUNE] = op_prune, [OP_SET_ASIDE] = op_set_aside,
};

char *act_path(const struct plan_run *run, const struct act *act, const char *template)
{
    char *name = template_format(template, &act->fields);
    char *path = path_join(run->order->dir, name);
    free(name);
    return path;
}

int run_check(struct plan_run *run, int result, const char *verb, const char *path)
{
    if (result >= 0)
        return 0;
    error_format(run->error, "cannot %s %s: %s", verb, path, strerror(-result));
    return path_is_absent(result) ? LOAD_DAMAGED : LOAD_IO_ERROR;
}

struct store *run_side_store(struct plan_run *run, const struct row *row)
{
    struct store **store = &run->stores[row->actor];
    if (!*store) {
        struct role_range actors = actor_roles(&run->job->cluster, row->actor);
        struct partition partition = {run->job->protocol.layout.routing,
                                      run->task->env->role - actors.first, actors.count};
        *store = store_create(&run->job->model, &run->job->train, partition, NULL);
        (*store)->progress = run->order->progress;
    }
    return *store;
}

struct store *run_store(struct plan_run *run, const struct row *row)
{
    return run->shard && !run->stores[row->actor] ? run->shard : run_side_store(run, row);
}

static bool acts_in(const struct plan_run *run, const struct row *row)
{
    return range_has(actor_roles(&run->job->cluster, row->actor), run->task->env->role);
}

static struct act act_of(const struct plan_run *run, const struct row *row)
{
    struct role_range actors = actor_roles(&run->job->cluster, row->actor);
    struct act act = {row, layout_fields(&run->job->protocol.layout, run->order->name)};
    act.fields.unique = run->unique;
    act.fields.shard = run->task->env->role - actors.first;
    act.fields.shards = actors.count;
    if (act.fields.step < 0 && run->order->kind == PLAN_SAVE)
        act.fields.step = run->order->progress.step;
    return act;
}

/* A host's checkpoint folder is made by the first save that writes there. */
static int make_folder(struct plan_run *run, const struct row *row)
{
    if (run->memory->made_folder || (row->op != OP_WRITE && row->op != OP_MKDIR))
        return 0;
    int result = path_make_folders(run->files, run->order->dir);
    run->memory->made_folder = result >= 0;
    return run_check(run, result, "make", run->order->dir);
}

static int perform(struct plan_run *run, struct act act)
{
    int status = make_folder(run, act.row);
    if (status == 0 && !act.row->each_ps)
        return ops[act.row->op](run, &act);
    act.fields.shards = run->job->cluster.ps;
    for (act.fields.shard = 0; status == 0 && act.fields.shard < act.fields.shards;
         act.fields.shard++)
        status = ops[act.row->op](run, &act);
    return status;
}

static void run_row(struct plan_run *run, const struct row *row)
{
    bool acting = run->status == 0 && acts_in(run, row);
    if (acting) {
        char *point =
            xasprintf("%s.%s", run->order->kind == PLAN_SAVE ? "save" : "restore", row->name);
        task_point(run->task, point);
        free(point);
    }
    struct act act = act_of(run, row);
    if (op_is_exchange(row->op)) {
        run->status = op_exchange(run, &act);
    } else if (acting) {
        run->status = perform(run, act);
        if (run->status < 0 && run->status != PLAN_SKIPPED && row->optional) {
            task_warn(run->task, "%s", run->error->text);
            run->status = 0;
        }
    }
}

static struct plan_run run_begin(struct task *task, const struct plan_order *order,
                                 struct store *shard, struct error *error)
{
    const struct protocol *protocol = &task->job->protocol;
    struct plan_run run = {task,
                           order,
                           task->job,
                           order->kind == PLAN_SAVE ? &protocol->save : &protocol->restore,
                           task->env->files,
                           .error = error,
                           .shard = shard,
                           .unsynced = -1};
    /* A killed role's writes may still land, so no name is ever used for two attempts. */
    snprintf(run.unique, sizeof run.unique, "%" PRIx64 "g%" PRIx64 "n%" PRIx64,
             task->env->launch_id, task->generation, order->id);
    if (shard && order->kind == PLAN_RESTORE) {
        if (order->source == 1)
            store_clear(shard);
        shard->source = order->source;
    }
    return run;
}

struct plan_outcome plan_run(struct task *task, const struct plan_order *order, struct store *shard,
                             struct plan_memory *memory)
{
    struct plan_outcome outcome = {order->id};
    struct plan_run run = run_begin(task, order, shard, &outcome.error);
    run.memory = memory;
    if (order->kind == PLAN_SAVE)
        memory_remember(memory, order->name);
    for (size_t i = 0; i < run.rows->count && run.status != PLAN_INTERRUPTED; i++)
        run_row(&run, &run.rows->items[i]);
    outcome.status = run.status;
    if (order->kind == PLAN_SAVE) {
        if (run.status < 0) {
            memory_forget(memory, order->name);
            memory->made_folder = false;
        }
        /* What cut it short may have begun a generation in which this save is unknown. */
        if (run.status != PLAN_INTERRUPTED)
            task_report(task,
                        (struct event){EVENT_RETURNED, .plan = order->id, .status = run.status});
    }
    for (size_t i = 0; i < COUNT_OF(run.stores); i++)
        store_destroy(run.stores[i]);
    VEC_FREE(&run.heard);
    return outcome;
}

int plan_load_whole(struct task *task, const struct plan_order *order, struct store *store,
                    struct error *error)
{
    struct plan_run run = run_begin(task, order, store, error);
    run.whole = true;
    VEC_EACH (row, run.rows) {
        if (run.status == 0 && row->op == OP_READ && row->content == CONTENT_STATE) {
            struct act act = act_of(&run, row);
            run.status = op_read(&run, &act);
        }
    }
    return run.status;
}
