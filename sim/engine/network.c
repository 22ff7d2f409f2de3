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
        outbox_compose(&agent->outbox, &agent->post_arena, parcel->body, parcel->size);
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

void network_send(struct agent *agent, int to, int type, int64_t generation, const void *body,
                  size_t size)
{
    struct passage passage = {type, task_role(&agent->world->launch->job.cluster, to), .copies = 1};
    FAULTS_EACH (fault, agent)
        if (fault->type->message && passage.receiver != agent->role && !passage.lost)
            fault->type->message(agent, fault, &passage);
    while (!passage.lost && passage.copies-- > 0)
        deliver_in_order(agent, &(struct parcel){to, type, generation, body, size}, passage.delay);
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
