#include "runtime/roles/follower.h"

/* Both tasks are in one process, so pointers may travel in it. */
struct handover {
    struct plan_order order;
    struct store *shard;
    struct plan_memory *memory;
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
    ((struct follower *)task)->reset = true;
    return true;
}

static void tell_coordinator(struct task *task, enum message_type type, const void *body,
                             size_t size)
{
    task_send(task, coordinator_task(&task->job->cluster), type, body, size);
}

void follower_begin(struct follower *follower, struct env *env, const struct job *job)
{
    *follower = (struct follower){{env, job, 0, TYPE(RESET) | TYPE(STOP), on_urgent}};
    if (env->incarnation > 0)
        tell_coordinator(&follower->task, MESSAGE_HELLO, NULL, 0);
}

bool follower_answer_reset(struct follower *follower)
{
    if (!follower->reset)
        return false;
    follower->reset = false;
    tell_coordinator(&follower->task, MESSAGE_READY, NULL, 0);
    return true;
}

static bool run_and_tell(struct task *task, const struct plan_order *order, struct store *shard,
                         struct plan_memory *memory)
{
    struct plan_outcome outcome = plan_run(task, order, shard, memory);
    if (outcome.status == PLAN_INTERRUPTED)
        return false;
    tell_coordinator(task, MESSAGE_FINISHED, &outcome,
                     offsetof(struct plan_outcome, error) + strlen(outcome.error.text) + 1);
    return true;
}

bool follower_run_plan(struct follower *follower, const struct plan_order *order,
                       struct store *shard)
{
    if (!order->background)
        return run_and_tell(&follower->task, order, shard, &follower->memory);
    saver_hand_over(&follower->task, order, shard, &follower->memory);
    return true;
}

void saver_hand_over(struct task *task, const struct plan_order *order, struct store *shard,
                     struct plan_memory *memory)
{
    struct handover handover = {plan_order_copy(order), shard, memory};
    task_send(task, saver_task(task->job, task->env->role, order->id), MESSAGE_HANDOVER, &handover,
              sizeof handover);
}

void saver_main(struct env *env, const struct job *job)
{
    struct follower saver;
    follower_begin(&saver, env, job);
    for (;;) {
        follower_answer_reset(&saver);
        const struct message *message = task_receive(&saver.task, TYPE(HANDOVER), "");
        if (!message)
            continue;
        struct handover handover = *(const struct handover *)message->body;
        run_and_tell(&saver.task, &handover.order, handover.shard, handover.memory);
        plan_order_free(&handover.order);
    }
}
