/* How a ps starts, and how it saves and restores its state. */
#include <inttypes.h>

#include "runtime/roles/ps.h"

void ps_create_stores(struct ps *ps)
{
    const struct job *job = ps->participant.task.job;
    struct env *env = ps->participant.task.env;
    struct partition partition = {job->protocol.layout.routing, env->role, job->cluster.ps};
    void *shared = env->allocate(env, store_memory_size(&job->model, &job->train, partition));
    ps->store = store_create(&job->model, &job->train, partition, shared);
    if (job->checkpoint.async)
        ps->snapshot = store_create(&job->model, &job->train, partition, NULL);
    if (job->checkpoint.full_every > 1)
        ps->participant.context.changes = changes_track(ps->store);
}

void ps_start(struct ps *ps, const struct start_request *request)
{
    struct task *task = &ps->participant.task;
    struct store *store = ps->store;
    if (request->rejoin && ps->started)
        return;
    if (request->start == CKPTSIM_FRESH)
        store_clear(store);
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct ckptsim_rebased_param *param = &request->params[i];
        if (!param->keep_values || !store->tensors[i].source)
            store_initialise(store, i);
        store->tensors[i].version = param->ps_version;
        ps->worker_offset[i] = param->worker_version - param->ps_version;
    }
    rebase_apply(&request->counters, store);

    /* Faults the snapshot's pages in now, so that the first save does not stall for them. */
    if (ps->snapshot && task->job->protocol.snapshot == SNAPSHOT_COPY)
        store_copy(ps->snapshot, store);
    ps->started = true;
    ps->run = request->run;
    ps->sequence = request->sequence;
    ps->start_step = store->progress.step;
    task_report(task,
                (struct event){request->rejoin ? EVENT_REJOINED : EVENT_STARTED, .store = store});
    ps_save_if_due(ps);
}

/* Copies the counters, but shares the tensors with the store that goes on training. */
static void alias_store(struct store *alias, const struct store *store)
{
    alias->progress = store->progress;
    for (size_t i = 0; i < store->model->params.count; i++) {
        alias->tensors[i] = store->tensors[i];
        alias->tensors[i].index = (struct row_index){0};
    }
}

static void take_snapshot(struct ps *ps)
{
    if (ps->participant.task.job->protocol.snapshot == SNAPSHOT_COPY)
        store_copy(ps->snapshot, ps->store);
    else
        alias_store(ps->snapshot, ps->store);
}

static struct store *state_to_save(struct ps *ps, const struct plan_request *request)
{
    struct task *task = &ps->participant.task;
    task_report(task, (struct event){EVENT_TAKEN, .plan = request->id, .store = ps->store});
    struct changes *changes = ps->participant.context.changes;
    bool is_delta = has_parent(&request->parent);
    if (is_delta)
        changes_take(changes, request->marks_cleared);
    else if (changes)
        changes_forget(changes);
    if (!request->background)
        return is_delta ? changes->delta : ps->store;
    if (!is_delta)
        take_snapshot(ps);
    task_report(task, (struct event){EVENT_SNAPSHOT, .plan = request->id});
    return is_delta ? changes->delta : ps->snapshot;
}

void ps_run_plan(struct ps *ps, const struct message *message)
{
    AUTO(plan_request_free) struct plan_request request = plan_request_read(message);
    ps->started &= request.kind == PLAN_SAVE;
    participant_run_plan(&ps->participant, &request,
                         request.kind == PLAN_SAVE ? state_to_save(ps, &request) : ps->store);
}

static struct plan_outcome try_save(struct ps *ps, bool *announced)
{
    struct task *task = &ps->participant.task;
    int64_t step = ps->store->progress.step;
    /* The step is all that the ps of one save have in common, so it serves as the plan's id. */
    struct plan_request request = {PLAN_SAVE, step, .run = ps->run,
                                   .sequence = ps->sequence + step - ps->start_step,
                                   .progress = ps->store->progress};
    struct plan_outcome outcome = {0};
    if ((outcome.status = plan_name_save(task, &request, &outcome.error)) < 0)
        return outcome;
    plan_announce(task, &request);
    *announced = true;
    outcome = plan_run(task, &request, state_to_save(ps, &request), &ps->participant.context);
    plan_request_free(&request);
    return outcome;
}

void ps_save_if_due(struct ps *ps)
{
    struct task *task = &ps->participant.task;
    const struct protocol *protocol = &task->job->protocol;
    int64_t step = ps->store->progress.step;
    bool last = protocol->trigger.at_end && step == task->job->train.steps;
    if (protocol->trigger.by != BY_PS ||
        !(last || plan_save_is_due(task->job, step, ps->start_step)))
        return;
    task_point(task, "save.begin");
    bool announced = false;
    struct plan_outcome outcome = try_save(ps, &announced);
    for (int retry = 0; outcome.status == LOAD_IO_ERROR && retry < protocol->retries; retry++) {
        task_warn(task, HERE + outcome.error.origin, "%s; saving again", outcome.error.text);
        outcome = try_save(ps, &announced);
    }
    if (outcome.status < 0 && outcome.status != PLAN_SKIPPED &&
        protocol->on_save_error == SAVE_ERROR_FAIL)
        task_fail(task, HERE + outcome.error.origin, "the save of step %" PRId64 " failed: %s",
                  step, outcome.error.text);
    /* To the rest of the job, an ignored failure looks like success. */
    if (outcome.status < 0 && !announced)
        plan_announce_unnamed(
            task, (struct plan_request){PLAN_SAVE, step, .progress = ps->store->progress});
    if (outcome.status < 0)
        task_report(task, (struct event){EVENT_RETURNED, .plan = step});
    task_point(task, "save.done");
}
