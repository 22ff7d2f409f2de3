#include "runtime/roles/ps.h"

#include <sys/param.h>

#include "runtime/base/wire.h"

static void send_status(struct ps *ps, const struct shard_status *verdicts)
{
    struct task *task = &ps->participant.task;
    const struct store *store = ps->store;
    AUTO_FREE struct shard_status *status = xcalloc(1, status_size(task->job));
    *status = verdicts ? *verdicts : (struct shard_status){NO_TICKET};
    status->started = ps->started;
    status->loaded = store->loaded;
    status->run = ps->run;
    status->buffered = (int64_t)ps->accepted.count;
    status->progress = store->progress;
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct tensor *tensor = &store->tensors[i];
        /* Values that were saved without a version count from 0. */
        status->versions[i] = tensor->held && (ps->started || tensor->source)
                                  ? MAX(tensor->version, 0)
                                  : CKPTSIM_NONE;
    }
    task_send(task, coordinator_task(&task->job->cluster), MESSAGE_STATUS, status,
              status_size(task->job));
}

/* A worker counts from its own rebased version until the first update after any warm-up. */
static int64_t version_for_worker(const struct ps *ps, int param)
{
    const struct store *store = ps->store;
    bool counts_itself = store->progress.step <= MAX(ps->start_step, store->train->warmup_steps);
    return store->tensors[param].version + (counts_itself ? ps->worker_offset[param] : 0);
}

static bool wants_values(enum pull_rule rule, int64_t held, int64_t offered)
{
    return held < 0 || rule == PULL_ALWAYS ||
           (rule == PULL_NEWER ? offered > held : offered != held);
}

static void fill_rows(struct ps *ps, int param, struct rows *rows)
{
    const struct param *spec = &ps->store->model->params.items[param];
    int64_t held = rows->version;
    int64_t offered = version_for_worker(ps, param);
    bool serves = ps->store->tensors[param].held && !spec->frozen;
    if (!serves || !spec->table)
        rows_clear(rows);
    if (!serves)
        return;
    rows->version = offered;
    for (size_t row = 0; row < rows->ids.count; row++)
        store_read_row(ps->store, param, rows->ids.items[row], rows_at(rows, row));
    if (!spec->table && wants_values(ps->participant.task.job->protocol.pull, held, offered))
        memcpy(rows_add(rows, 0), ps->store->tensors[param].values, rows->width * sizeof(float));
}

static void answer_pull(struct ps *ps, int worker, const char *cursor)
{
    struct pull pull = *(const struct pull *)wire_take(&cursor, sizeof pull);
    param_values_unpack(&ps->pulled, &cursor);
    for (size_t i = 0; i < ps->pulled.count; i++)
        fill_rows(ps, i, &ps->pulled.params[i]);
    pull.step = ps->store->progress.step;
    ps->body.size = 0;
    wire_put(&ps->body, &pull, sizeof pull);
    param_values_pack(&ps->pulled, NULL, 0, 1, true, &ps->body);
    task_send(&ps->participant.task, worker, MESSAGE_VALUES, ps->body.data, ps->body.size);
}

static void on_pull(struct ps *ps, const struct message *message)
{
    if (((const struct pull *)message->body)->step < ps->store->progress.step)
        answer_pull(ps, message->from, message->body);
    else
        VEC_PUSH(&ps->deferred, {message->from, xmemdup(message->body, message->size)});
}

static void release_deferred(struct ps *ps, bool answer)
{
    VEC_EACH (pull, &ps->deferred) {
        if (answer)
            answer_pull(ps, pull->worker, pull->body);
        free(pull->body);
    }
    ps->deferred.count = 0;
}

static void apply_if_ready(struct ps *ps)
{
    if (!gradients_apply(&ps->participant.task, ps->store, &ps->accepted))
        return;
    ps_save_if_due(ps);
    release_deferred(ps, true);
}

static void on_push(struct ps *ps, const struct message *message)
{
    struct task *task = &ps->participant.task;
    bool admits = task->job->protocol.updates == ORDER_ARRIVAL;
    const char *cursor = message->body;
    struct shard_status verdicts = {wire_take_number(&cursor)};
    for (int64_t i = 0, count = wire_take_number(&cursor); i < count; i++) {
        struct gradient gradient = {wire_take_number(&cursor), verdicts.ticket, 1,
                                    param_values_create(&task->job->model)};
        param_values_unpack(&gradient.values, &cursor);
        if (!admits) {
            VEC_PUSH(&ps->staged, gradient);
            continue;
        }
        verdicts.accepted[i] = gradients_offer(task, ps->store, &ps->accepted, gradient);
        apply_if_ready(ps);
    }
    if (admits)
        send_status(ps, &verdicts);
}

/* The coordinator's UPDATE may arrive before the worker's push. False if interrupted. */
static bool accept_staged(struct ps *ps, const struct admitted_batch *admitted)
{
    for (size_t looked = 0;; looked++) {
        while (looked == ps->staged.count) {
            const struct message *push = task_receive(
                &ps->participant.task, TYPE(PUSH), "waits for a gradient that the chief admitted");
            if (!push)
                return false;
            on_push(ps, push);
        }
        struct gradient *gradient = &ps->staged.items[looked];
        if (gradient->ticket == admitted->ticket && gradient->batch == admitted->batch) {
            gradient->lr_scale = admitted->lr_scale;
            VEC_PUSH(&ps->accepted, *gradient);
            VEC_REMOVE(&ps->staged, looked);
            return true;
        }
    }
}

static void on_update(struct ps *ps, const struct message *message)
{
    size_t count = message->size / sizeof(struct admitted_batch);
    struct admitted_batch *admitted = xmemdup(message->body, message->size);
    bool whole = true;
    for (size_t i = 0; whole && i < count; i++)
        whole = accept_staged(ps, &admitted[i]);
    free(admitted);
    if (!whole)
        return;
    apply_if_ready(ps);
    /* Refused gradients, and those of dead workers, are freed once their batch is done. */
    for (size_t i = ps->staged.count; i-- > 0;) {
        if (data_is_done(&ps->store->progress.data, ps->staged.items[i].batch, ps->store->train)) {
            param_values_free(&ps->staged.items[i].values);
            VEC_REMOVE(&ps->staged, i);
        }
    }
    send_status(ps, NULL);
}

static void handle(struct ps *ps, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_PULL:
        on_pull(ps, message);
        break;
    case MESSAGE_PUSH:
        on_push(ps, message);
        break;
    case MESSAGE_UPDATE:
        on_update(ps, message);
        break;
    case MESSAGE_PLAN:
        ps_run_plan(ps, message);
        break;
    case MESSAGE_START:
        ps_start(ps, (const struct start_request *)message->body);
        __attribute__((fallthrough));
    default: /* START and ASK are both answered with the status. */
        send_status(ps, NULL);
    }
}

void ps_main(struct env *env, const struct job *job)
{
    struct ps ps = {.worker_offset = xcalloc(job->model.params.count, sizeof *ps.worker_offset),
                    .pulled = param_values_create(&job->model)};
    participant_begin(&ps.participant, env, job);
    ps_create_stores(&ps);
    for (;;) {
        if (participant_answer_reset(&ps.participant)) {
            gradients_clear(&ps.staged);
            gradients_clear(&ps.accepted);
            release_deferred(&ps, false);
        }
        const struct message *message = task_receive(
            &ps.participant.task,
            TYPE(PULL) | TYPE(PUSH) | TYPE(UPDATE) | TYPE(PLAN) | TYPE(START) | TYPE(ASK),
            ps.started ? "waits for a gradient" : "waits for the chief to start it");
        if (message)
            handle(&ps, message);
    }
}
