/* A worker: for each ticket, pull values, compute gradients and push them. */
#include <inttypes.h>

#include "runtime/base/wire.h"
#include "runtime/model/network.h"
#include "runtime/roles/participant.h"

struct worker {
    struct participant participant;
    const struct job *job;
    int *owners;
    struct ticket ticket;
    struct param_values weights;  /* dense values stay from one ticket to the next */
    struct param_values *answers; /* the latest answer of each ps */
    int64_t *answer_steps;
    struct param_values gradients[MAX_TICKET_BATCHES];
    /* By parameter: the version used for the last gradient, and for the last of an earlier step. */
    int64_t *pushed, *pushed_earlier;
    int64_t pushed_step;
    struct buffer body;
};

static bool is_table(const struct worker *worker, size_t param)
{
    return worker->job->model.params.items[param].table;
}

static void forget_versions(struct worker *worker, bool values_too)
{
    for (size_t i = 0; i < worker->weights.count; i++) {
        worker->pushed[i] = worker->pushed_earlier[i] = CKPTSIM_NONE;
        if (values_too)
            rows_clear(&worker->weights.params[i]);
    }
}

static bool run_plan(struct worker *worker, const struct message *message)
{
    AUTO(plan_request_free) struct plan_request request = plan_request_read(message);
    return participant_run_plan(&worker->participant, &request, NULL);
}

static void send_pull(struct worker *worker, int ps, int64_t after_step)
{
    worker->body.size = 0;
    wire_put(&worker->body, &(struct pull){worker->ticket.id, after_step}, sizeof(struct pull));
    param_values_pack(&worker->weights, worker->owners, ps, worker->job->cluster.ps, false,
                      &worker->body);
    task_send(&worker->participant.task, ps, MESSAGE_PULL, worker->body.data, worker->body.size);
}

static void take_answer(struct worker *worker, int ps)
{
    for (size_t i = 0; i < worker->weights.count; i++) {
        const struct rows *given = &worker->answers[ps].params[i];
        struct rows *held = &worker->weights.params[i];
        if (!is_table(worker, i) && given->ids.count > 0 && held->ids.count == 0)
            rows_add(held, 0);
        if (version_shard(worker->owners[i]) == ps && (is_table(worker, i) || given->ids.count > 0))
            held->version = given->version;
        for (size_t row = 0, taken = 0; taken < given->ids.count; row++)
            if (held->ids.items[row] == given->ids.items[taken])
                memcpy(rows_at(held, row), rows_at(given, taken++), held->width * sizeof(float));
    }
}

/* A ps may wait for this worker in a plan before it answers, so plans are run meanwhile. */
static bool await_answers(struct worker *worker, int count, const char *reason)
{
    bool answered[MAX_ROLES] = {false}; /* a network may repeat an answer */
    while (count > 0) {
        const struct message *message =
            task_receive(&worker->participant.task, TYPE(VALUES) | TYPE(PLAN), reason);
        if (!message)
            return false;
        if (message->type == MESSAGE_PLAN) {
            if (!run_plan(worker, message))
                return false;
            continue;
        }
        const char *cursor = message->body;
        const struct pull *pull = wire_take(&cursor, sizeof *pull);
        if (pull->ticket != worker->ticket.id || answered[message->from])
            continue;
        answered[message->from] = true;
        worker->answer_steps[message->from] = pull->step;
        param_values_unpack(&worker->answers[message->from], &cursor);
        take_answer(worker, message->from);
        count--;
    }
    task_report(&worker->participant.task,
                (struct event){EVENT_PULLED, .ticket = worker->ticket.id,
                               .step = worker->ticket.step, .weights = &worker->weights});
    return true;
}

/* The first parameter that the protocol will not let this worker use yet, or -1. */
static int first_unready(struct worker *worker)
{
    for (size_t i = 0; i < worker->weights.count; i++) {
        const struct param *param = &worker->job->model.params.items[i];
        struct ckptsim_ready_query query = {param->name, worker->weights.params[i].version,
                                            worker->pushed_earlier[i], worker->ticket.step};
        struct ckptsim_ready_answer answer = {param->frozen};
        if (!param->frozen)
            task_decide(&worker->participant.task, DECIDE_READY, &query, &answer);
        if (!answer.ready)
            return (int)i;
    }
    return -1;
}

static bool pull(struct worker *worker)
{
    const struct job *job = worker->job;
    task_point(&worker->participant.task, "train.pull");
    for (size_t i = 0; i < worker->weights.count; i++) {
        if (is_table(worker, i) || worker->ticket.is_retry)
            rows_clear(&worker->weights.params[i]);
        if (worker->ticket.step > worker->pushed_step)
            worker->pushed_earlier[i] = worker->pushed[i];
    }
    for (int i = 0; i < worker->ticket.count; i++)
        param_values_add_lookups(&worker->weights, &job->model, &job->train,
                                 worker->ticket.batches[i]);
    for (int ps = 0; ps < job->cluster.ps; ps++)
        send_pull(worker, ps, -1);
    if (!await_answers(worker, job->cluster.ps, "waits for values from the ps"))
        return false;

    for (int param; (param = first_unready(worker)) >= 0;) {
        int ps = version_shard(worker->owners[param]);
        int64_t version = worker->weights.params[param].version;
        int64_t pushed = worker->pushed_earlier[param];
        struct version_wait wait = {true, param, pushed > version ? pushed : version};
        char reason[400];
        snprintf(reason, sizeof reason,
                 "waits for %s to pass version %" PRId64 "; ps/%d has version %" PRId64,
                 job->model.params.items[param].name, wait.version, ps,
                 worker->answers[ps].params[param].version);
        send_pull(worker, ps, worker->answer_steps[ps]);
        worker->participant.task.env->version_wait = wait;
        bool answered = await_answers(worker, 1, reason);
        worker->participant.task.env->version_wait.active = false;
        if (!answered)
            return false;
    }
    return true;
}

static void compute(struct worker *worker)
{
    struct task *task = &worker->participant.task;
    const struct job *job = worker->job;
    const struct ticket *ticket = &worker->ticket;
    struct computed_batch computed[COUNT_OF(ticket->batches)];
    double loss = 0;
    for (int i = 0; i < ticket->count; i++) {
        struct micro_batch batch = {ticket->batches[i], ticket->generator,
                                    i * job->train.micro_batch_size};
        if (!worker->gradients[i].params)
            worker->gradients[i] = param_values_create(&job->model);
        computed[i].batch = ticket->batches[i];
        computed[i].loss =
            network_run(&job->model, &job->train, &worker->weights, &batch, &worker->gradients[i]);
        loss += computed[i].loss;
    }
    task->env->compute(task->env, job->train.step_time);
    task_report(task, (struct event){EVENT_COMPUTED, .ticket = ticket->id, .step = ticket->step,
                                     .value = loss / ticket->count, .data = computed,
                                     .size = ticket->count * sizeof *computed});
}

static void push_to(struct worker *worker, int ps)
{
    task_point(&worker->participant.task, "train.push");
    struct buffer *body = &worker->body;
    body->size = 0;
    wire_put_number(body, worker->ticket.id);
    wire_put_number(body, worker->ticket.count);
    for (int i = 0; i < worker->ticket.count; i++) {
        struct param_values *gradient = &worker->gradients[i];
        for (size_t param = 0; param < gradient->count; param++)
            if (is_table(worker, param))
                gradient->params[param].version = worker->answers[ps].params[param].version;
        wire_put_number(body, worker->ticket.batches[i]);
        param_values_pack(gradient, worker->owners, ps, worker->job->cluster.ps, true, body);
    }
    task_send(&worker->participant.task, ps, MESSAGE_PUSH, body->data, body->size);
}

static void push(struct worker *worker)
{
    const struct job *job = worker->job;
    for (int ps = 0; ps < job->cluster.ps; ps++)
        push_to(worker, ps);
    worker->pushed_step = worker->ticket.step;
    worker->body.size = 0;
    wire_put_number(&worker->body, worker->ticket.id);
    for (size_t i = 0; i < worker->weights.count; i++)
        wire_put_number(&worker->body, worker->pushed[i] = worker->weights.params[i].version);
    /* Each ps must have what the chief admits: if this worker dies, nobody sends it again. */
    struct task *task = &worker->participant.task;
    if (job->protocol.updates == ORDER_NUMBERED &&
        task_await_acknowledgements(task, "waits for its gradient to reach every ps"))
        task_send(task, coordinator_task(&job->cluster), MESSAGE_PUSHED, worker->body.data,
                  worker->body.size);
}

void worker_main(struct env *env, const struct job *job)
{
    size_t params = job->model.params.count;
    struct worker worker = {
        .job = job,
        .owners = job_owners(job),
        .weights = param_values_create(&job->model),
        .answers = xcalloc(job->cluster.ps, sizeof *worker.answers),
        .answer_steps = xcalloc(job->cluster.ps, sizeof *worker.answer_steps),
        .pushed = xcalloc(params, sizeof *worker.pushed),
        .pushed_earlier = xcalloc(params, sizeof *worker.pushed_earlier),
    };
    for (int ps = 0; ps < job->cluster.ps; ps++)
        worker.answers[ps] = param_values_create(&job->model);
    participant_begin(&worker.participant, env, job);
    for (;;) {
        if (participant_answer_reset(&worker.participant))
            forget_versions(&worker, !job->protocol.workers_survive_rollback);
        const struct message *message =
            task_receive(&worker.participant.task, TYPE(TICKET) | TYPE(PLAN), "");
        if (message && message->type == MESSAGE_PLAN) {
            run_plan(&worker, message);
        } else if (message) {
            memcpy(&worker.ticket, message->body, message->size);
            if (!pull(&worker))
                continue;
            compute(&worker);
            push(&worker);
        }
    }
}
