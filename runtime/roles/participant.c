#include "runtime/roles/participant.h"

/* Sender and receiver are threads of one process, so this message may hold pointers. */
struct handover {
    struct plan_request request;
    struct store *shard;
    struct plan_context *context;
};

int *job_owners(const struct job *job)
{
    int *owners = xcalloc(job->model.params.count, sizeof *owners);
    for (size_t i = 0; i < job->model.params.count; i++)
        owners[i] = route_param(&job->model, i, job->protocol.layout.routing, job->cluster.ps);
    return owners;
}

static bool on_urgent(struct task *task, const struct message *message)
{
    if (message->type == MESSAGE_STOP)
        task_exit(task, ROLE_DONE);
    if (message->generation <= task->generation)
        return false;
    task->generation = message->generation;
    ((struct participant *)task)->reset = true;
    return true;
}

static void send_to_coordinator(struct task *task, enum message_type type, const void *body,
                                size_t size)
{
    task_send(task, coordinator_task(&task->job->cluster), type, body, size);
}

void participant_begin(struct participant *participant, struct env *env, const struct job *job)
{
    *participant = (struct participant){{env, job, 0, TYPE(RESET) | TYPE(STOP), on_urgent}};
    if (env->incarnation > 0)
        send_to_coordinator(&participant->task, MESSAGE_HELLO, NULL, 0);
}

bool participant_answer_reset(struct participant *participant)
{
    if (!participant->reset)
        return false;
    participant->reset = false;
    send_to_coordinator(&participant->task, MESSAGE_READY, NULL, 0);
    return true;
}

static bool run_and_report(struct task *task, const struct plan_request *request,
                           struct store *shard, struct plan_context *context)
{
    struct plan_outcome outcome = plan_run(task, request, shard, context);
    if (outcome.status == PLAN_INTERRUPTED)
        return false;
    outcome.origin = outcome.error.origin;
    send_to_coordinator(task, MESSAGE_FINISHED, &outcome,
                        offsetof(struct plan_outcome, error) + strlen(outcome.error.text) + 1);
    return true;
}

bool participant_run_plan(struct participant *participant, const struct plan_request *request,
                          struct store *shard)
{
    if (!request->background)
        return run_and_report(&participant->task, request, shard, &participant->context);
    saver_hand_over(&participant->task, request, shard, &participant->context);
    return true;
}

void saver_hand_over(struct task *task, const struct plan_request *request, struct store *shard,
                     struct plan_context *context)
{
    struct handover handover = {plan_request_copy(request), shard, context};
    task_send(task, saver_task(task->job, task->env->role, request->id), MESSAGE_HANDOVER,
              &handover, sizeof handover);
}

void saver_main(struct env *env, const struct job *job)
{
    struct participant saver;
    participant_begin(&saver, env, job);
    for (;;) {
        participant_answer_reset(&saver);
        const struct message *message = task_receive(&saver.task, TYPE(HANDOVER), "");
        if (!message)
            continue;
        struct handover handover = *(const struct handover *)message->body;
        run_and_report(&saver.task, &handover.request, handover.shard, handover.context);
        plan_request_free(&handover.request);
    }
}
