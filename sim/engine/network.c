#include "sim/engine/network.h"

#include <sys/param.h>

#include "sim/engine/faults.h"
#include "sim/engine/scheduler.h"

struct parcel {
    int to, type;
    int64_t generation;
    const void *body;
    size_t size;
};

static void deliver_at(struct agent *agent, const struct parcel *parcel, int64_t due)
{
    struct message *message =
        outbox_compose(&agent->outbox, &agent->arena, parcel->body, parcel->size);
    message->type = parcel->type;
    message->from = agent->task;
    message->incarnation = agent->incarnation;
    message->generation = parcel->generation;
    message->due = due;
    stack_push(&agent->world->tasks[parcel->to].mailbox, &message->link);
    scheduler_notify(agent->world, parcel->to, parcel->type, due);
}

static void deliver_in_order(struct agent *agent, const struct parcel *parcel, int64_t delay)
{
    struct world *world = agent->world;
    int64_t due = scheduler_now(world) + delay +
                  (agent->role == HARNESS ? 0 : scheduler_draw(world, COST_MESSAGE));
    agent->last_due[parcel->to] = MAX(due, agent->last_due[parcel->to]);
    deliver_at(agent, parcel, agent->last_due[parcel->to]);
}

/* How long it takes until a sender that keeps trying gets a dropped message through. */
static int64_t time_to_resend(const struct world *world, const struct fault *drop)
{
    int64_t period = world->launch->job.protocol.resend_after;
    int64_t outage = drop->duration < 0 ? 0 : MAX(0, fault_end(world, drop) - scheduler_now(world));
    return (outage / period + 1) * period;
}

static bool concerns(const struct fault *fault, int type, int receiver)
{
    return fault->types >> type & 1 && (fault->to == ALL_ROLES || fault->to == receiver);
}

void network_send(struct agent *agent, int to, int type, int64_t generation, const void *body,
                  size_t size)
{
    const struct job *job = &agent->world->launch->job;
    const struct parcel parcel = {to, type, generation, body, size};
    int receiver = task_role(&job->cluster, to);
    int64_t delay = 0;
    int copies = 1;
    FAULTS_EACH (fault, agent) {
        if (receiver == agent->role || !concerns(fault, type, receiver) ||
            !fault_strike(agent, fault))
            continue;
        agent_record(agent, (struct record){.kind = RECORD_MESSAGE,
                                            .peer = receiver,
                                            .name = message_type_names[type],
                                            .text = fault->text});
        bool endless = fault->times < 0 && fault->duration < 0;
        if (fault->kind == FAULT_DROP_MESSAGES && (job->protocol.resend_after < 0 || endless))
            return;
        if (fault->kind == FAULT_REPEAT_MESSAGES)
            copies += !job->protocol.deduplicate;
        else
            delay += fault->kind == FAULT_DROP_MESSAGES ? time_to_resend(agent->world, fault)
                                                        : fault->delay;
    }
    while (copies-- > 0)
        deliver_in_order(agent, &parcel, delay);
}

void network_post(struct agent *agent, int to, int type, const void *body, size_t size)
{
    deliver_in_order(agent, &(struct parcel){to, type, 0, body, size}, 0);
}

void network_announce_change(struct agent *agent)
{
    struct world *world = agent->world;
    for (int task = 0; task < world->supervisor; task++)
        if (task != agent->task && atomic_load(&world->tasks[task].watching) &&
            atomic_exchange(&world->tasks[task].watching, false))
            deliver_at(agent, &(struct parcel){task, MESSAGE_STORAGE_CHANGED},
                       scheduler_now(world) + scheduler_draw(world, COST_MESSAGE));
}

void network_remind(struct agent *agent, int64_t time)
{
    if (atomic_exchange(&agent_slot(agent)->watching, false))
        deliver_at(agent, &(struct parcel){agent->task, MESSAGE_STORAGE_CHANGED}, time);
}
