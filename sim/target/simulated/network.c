#include "sim/target/simulated/network.h"

#include <sys/param.h>

#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/scheduler.h"

/* The network as one task's transport sees it. */
struct uplink {
    struct network table;
    struct agent *agent;
};

static void deliver_at(struct agent *agent, const struct packet *packet, int64_t due)
{
    struct message *message =
        outbox_compose(&agent->outbox, &agent->post_arena, packet->body, packet->size);
    message->type = packet->type;
    message->from = agent->task;
    message->incarnation = agent->incarnation;
    message->generation = packet->generation;
    message->sequence = packet->sequence;
    message->due = due;
    stack_push(&agent->world->tasks[packet->to].mailbox, &message->link);
    scheduler_notify(agent->world, packet->to, packet->type, due);
}

static void deliver_in_order(struct agent *agent, const struct packet *packet, int64_t delay)
{
    struct world *world = agent->world;
    int64_t due = scheduler_now(world) + delay +
                  (agent->role == HARNESS ? 0 : scheduler_draw(world, COST_MESSAGE));
    struct route *route = &agent->routes[packet->to];
    route->last_due = MAX(due, route->last_due);
    deliver_at(agent, packet, route->last_due);
}

/* An acknowledgement takes no time, and is never lost. */
static bool transmit(struct network *network, const struct packet *packet)
{
    struct agent *agent = ((struct uplink *)network)->agent;
    struct passage passage = {
        packet->type, task_role(&agent->world->launch->job.cluster, packet->to), .copies = 1};
    FAULTS_EACH (fault, agent)
        if (fault->type->message && passage.receiver != agent->role && !passage.lost)
            fault->type->message(agent, fault, &passage);
    agent->routes[packet->to].down_until = passage.down_until;
    while (!passage.lost && passage.copies-- > 0)
        deliver_in_order(agent, packet, passage.delay);
    return !passage.lost;
}

static int incarnation(struct network *network, int task)
{
    const struct world *world = ((struct uplink *)network)->agent->world;
    return world->roles[task_role(&world->launch->job.cluster, task)].incarnation;
}

void network_send(struct agent *agent, int to, int type, int64_t generation, const void *body,
                  size_t size)
{
    struct uplink uplink = {{transmit, incarnation}, agent};
    transport_send(&agent->transport, &uplink.table,
                   (struct packet){to, type, generation, body, size}, scheduler_now(agent->world));
}

int64_t network_next_resend(const struct agent *agent)
{
    const struct transport *transport = &agent->transport;
    int64_t next = NEVER;
    for (int task = 0; task < transport->tasks && transport->unacknowledged > 0; task++) {
        int64_t timer = transport_timer(transport, task);
        int64_t down_until = agent->routes[task].down_until;
        if (timer != NEVER && down_until != NEVER)
            next = MIN(next, timer + roundup(MAX(0, down_until - timer), transport->resend_after));
    }
    return next;
}

void network_resend(struct agent *agent)
{
    struct uplink uplink = {{transmit, incarnation}, agent};
    if (network_next_resend(agent) <= scheduler_now(agent->world))
        transport_resend(&agent->transport, &uplink.table, scheduler_now(agent->world));
}

void network_post(struct agent *agent, int to, int type, const void *body, size_t size)
{
    deliver_in_order(agent, &(struct packet){to, type, 0, body, size}, 0);
}

void network_announce_change(struct agent *agent)
{
    struct world *world = agent->world;
    for (int task = 0; task < world->supervisor; task++)
        if (task != agent->task && atomic_load(&world->tasks[task].watching) &&
            atomic_exchange(&world->tasks[task].watching, false))
            deliver_at(agent, &(struct packet){task, MESSAGE_STORAGE_CHANGED},
                       scheduler_now(world) + scheduler_draw(world, COST_MESSAGE));
}

void network_remind(struct agent *agent, int64_t time)
{
    if (atomic_exchange(&agent_slot(agent)->watching, false))
        deliver_at(agent, &(struct packet){agent->task, MESSAGE_STORAGE_CHANGED}, time);
}
