#include <inttypes.h>

#include "runtime/plan/reshard.h"

static int (*const ops[])(struct plan_run *, const struct op_call *) = {
    [OP_MKDIR] = op_mkdir, [OP_WRITE] = op_write,         [OP_READ] = op_read,
    [OP_SYNC] = op_sync,   [OP_RENAME] = op_rename,       [OP_REMOVE] = op_remove,
    [OP_PRUNE] = op_prune, [OP_SET_ASIDE] = op_set_aside,
};

char *call_path(const struct plan_run *run, const struct op_call *call, const char *template)
{
    AUTO_FREE char *name = template_format(template, &call->fields);
    return path_join(run->request->dir, name);
}

int run_check(struct plan_run *run, int result, const char *verb, const char *path)
{
    if (result >= 0)
        return 0;
    error_errno(run->error, -result, "cannot %s %s", verb, path);
    return path_is_absent(result) ? LOAD_DAMAGED : LOAD_IO_ERROR;
}

int call_matches(struct plan_run *run, const struct op_call *call, matches *found)
{
    const char *dir = run->request->dir;
    int result = path_match(run->files, dir, call->row->path, &call->fields, found);
    return run_check(run, result, "list", dir);
}

struct store *run_staging_store(struct plan_run *run, const struct row *row)
{
    struct store **store = &run->stores[row->actor];
    if (!*store) {
        struct role_range actors = actor_roles(&run->job->cluster, row->actor);
        struct partition partition = {run->job->protocol.layout.routing,
                                      run->task->env->role - actors.first, actors.count};
        *store = store_create(&run->job->model, &run->job->train, partition, NULL);
        (*store)->progress = run->request->progress;
    }
    return *store;
}

struct store *run_store(struct plan_run *run, const struct row *row)
{
    return run->shard && !run->stores[row->actor] ? run->shard : run_staging_store(run, row);
}

void run_refresh_delta(struct plan_run *run)
{
    if (run->request->background && has_parent(&run->request->parent) &&
        run->job->protocol.snapshot == SNAPSHOT_LIVE)
        changes_refresh(run->context->changes);
}

static bool acts_in(const struct plan_run *run, const struct row *row)
{
    return range_has(actor_roles(&run->job->cluster, row->actor), run->task->env->role);
}

static struct op_call call_of(const struct plan_run *run, const struct row *row)
{
    struct role_range actors = actor_roles(&run->job->cluster, row->actor);
    struct op_call call = {row, layout_fields(&run->job->protocol.layout, run->request->name)};
    call.fields.unique = run->unique;
    call.fields.shard = run->task->env->role - actors.first;
    call.fields.shards = actors.count;
    if (call.fields.step < 0 && run->request->kind == PLAN_SAVE)
        call.fields.step = run->request->progress.step;
    return call;
}

/* A host's checkpoint folder is made by the first save that writes there. */
static int make_folder(struct plan_run *run, const struct row *row)
{
    if (run->context->made_folder || (row->op != OP_WRITE && row->op != OP_MKDIR))
        return 0;
    int result = path_make_folders(run->files, run->request->dir);
    run->context->made_folder = result >= 0;
    return run_check(run, result, "make", run->request->dir);
}

static int perform(struct plan_run *run, struct op_call call)
{
    bool needs_previous = row_uses(call.row, "{previous}");
    AUTO_FREE char *previous =
        needs_previous ? saves_previous(run->context, run->request->name) : NULL;
    if (needs_previous && !previous)
        return 0;
    call.fields.previous = previous;
    int status = make_folder(run, call.row);
    if (status == 0 && !call.row->each_ps)
        return ops[call.row->op](run, &call);
    call.fields.shards = run->job->cluster.ps;
    for (call.fields.shard = 0; status == 0 && call.fields.shard < call.fields.shards;
         call.fields.shard++)
        status = ops[call.row->op](run, &call);
    return status;
}

static void run_row(struct plan_run *run, const struct row *row)
{
    bool acting = run->status == 0 && acts_in(run, row);
    if (acting) {
        AUTO_FREE char *point =
            xasprintf("%s.%s", run->request->kind == PLAN_SAVE ? "save" : "restore", row->name);
        task_point(run->task, point);
    }
    struct op_call call = call_of(run, row);
    if (row->op == OP_CLEAR_MARKS) {
        run->cleared_marks |= run->status == 0;
    } else if (op_is_exchange(row->op)) {
        run->status = op_exchange(run, &call);
    } else if (acting) {
        run->status = perform(run, call);
    }
    if (reshard_applies(run, row))
        reshard_end(run, row);
    if (acting && row->optional && !op_is_exchange(row->op) && run->status < 0 &&
        run->status != PLAN_SKIPPED && run->status != PLAN_INTERRUPTED) {
        task_warn(run->task, HERE + run->error->origin, "%s", run->error->text);
        run->status = 0;
    }
}

static struct plan_run run_begin(struct task *task, const struct plan_request *request,
                                 struct store *shard, struct error *error)
{
    const struct protocol *protocol = &task->job->protocol;
    struct plan_run run = {task,
                           request,
                           task->job,
                           request->kind == PLAN_SAVE ? &protocol->save : &protocol->restore,
                           task->env->files,
                           .error = error,
                           .shard = shard,
                           .unsynced = -1};
    /* A killed role's writes may still land, so no name is ever used for two attempts. */
    snprintf(run.unique, sizeof run.unique, "%" PRIx64 "g%" PRIx64 "n%" PRIx64,
             task->env->launch_id, task->generation, request->id);
    if (shard && request->kind == PLAN_RESTORE) {
        if (request->source == 1)
            store_clear(shard);
        shard->source = request->source;
    }
    return run;
}

struct plan_outcome plan_run(struct task *task, const struct plan_request *request,
                             struct store *shard, struct plan_context *context)
{
    struct plan_outcome outcome = {request->id};
    struct plan_run run = run_begin(task, request, shard, &outcome.error);
    run.context = context;
    if (request->kind == PLAN_SAVE)
        saves_remember(context, request->name);
    task->env->is_saving = request->kind == PLAN_SAVE;
    task->env->saving_step = request->progress.step;
    for (size_t i = 0; i < run.rows->count && run.status != PLAN_INTERRUPTED; i++)
        run_row(&run, &run.rows->items[i]);
    outcome.status = run.status;
    outcome.keeps_marks = !run.cleared_marks;
    outcome.manifest_checksum = run.manifest_checksum;
    if (request->kind == PLAN_SAVE) {
        if (run.status < 0) {
            saves_forget(context, request->name);
            context->made_folder = false;
        }
        /* An interruption may have begun a new generation, in which this save is unknown. */
        if (run.status != PLAN_INTERRUPTED)
            task_report(task,
                        (struct event){EVENT_RETURNED, .plan = request->id, .status = run.status});
    }
    task->env->is_saving = false;
    for (size_t i = 0; i < COUNT_OF(run.stores); i++)
        store_destroy(run.stores[i]);
    VEC_FREE(&run.peer_shards);
    VEC_EACH (message, &run.early_rows)
        message_release(*message);
    VEC_FREE(&run.early_rows);
    return outcome;
}

int plan_load_whole(struct task *task, const struct plan_request *request, struct store *store,
                    struct error *error)
{
    struct plan_run run = run_begin(task, request, store, error);
    run.whole = true;
    VEC_EACH (row, run.rows) {
        if (run.status == 0 && row->op == OP_READ && row->content == CONTENT_STATE) {
            struct op_call call = call_of(&run, row);
            run.status = op_read(&run, &call);
        }
    }
    return run.status;
}
