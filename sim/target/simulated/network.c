#include "sim/target/simulated/network.h"

#include <sys/param.h>

#include "sim/target/simulated/scheduler.h"

/* The network as one task's transport sees it. */
struct sender {
    struct network table;
    struct sim_task *task;
};

static void deliver_at(struct sim_task *self, const struct packet *packet, int64_t due)
{
    struct message *message =
        outbox_compose(&self->outbox, &self->post_arena, packet->body, packet->size);
    message->type = packet->type;
    message->from = self->id;
    message->incarnation = self->incarnation;
    message->generation = packet->generation;
    message->sequence = packet->sequence;
    message->due = due;
    stack_push(&self->sim->tasks[packet->to].mailbox, &message->link);
    scheduler_notify(self->sim, packet->to, packet->type, due);
}

static void deliver_in_order(struct sim_task *self, const struct packet *packet, int64_t delay)
{
    struct sim_launch *sim = self->sim;
    int64_t due = scheduler_now(sim) + delay +
                  (self->caller.role == HARNESS ? 0 : scheduler_draw(sim, COST_MESSAGE));
    struct route *route = &self->routes[packet->to];
    route->last_due = MAX(due, route->last_due);
    deliver_at(self, packet, route->last_due);
}

/* An acknowledgement takes no time, and is never lost. */
static bool transmit(struct network *network, const struct packet *packet)
{
    struct sim_task *self = ((struct sender *)network)->task;
    struct delivery delivery = {
        packet->type, task_role(&self->sim->live.spec->job.cluster, packet->to), .copies = 1};
    if (delivery.receiver != self->caller.role)
        faults_alter_message(&self->caller, &delivery);
    self->routes[packet->to].down_until = delivery.down_until;
    while (!delivery.lost && delivery.copies-- > 0)
        deliver_in_order(self, packet, delivery.delay);
    return !delivery.lost;
}

static int incarnation(struct network *network, int task)
{
    const struct sim_launch *sim = ((struct sender *)network)->task->sim;
    return sim->roles[task_role(&sim->live.spec->job.cluster, task)].incarnation;
}

void network_send(struct sim_task *self, int to, int type, int64_t generation, const void *body,
                  size_t size)
{
    struct sender sender = {{transmit, incarnation}, self};
    transport_send(&self->transport, &sender.table,
                   (struct packet){to, type, generation, body, size}, scheduler_now(self->sim));
}

int64_t network_next_resend(const struct sim_task *self)
{
    const struct transport *transport = &self->transport;
    int64_t next = NEVER;
    for (int task = 0; task < transport->tasks && transport->unacknowledged > 0; task++) {
        int64_t timer = transport_timer(transport, task);
        int64_t down_until = self->routes[task].down_until;
        if (timer != NEVER && down_until != NEVER)
            next = MIN(next, timer + roundup(MAX(0, down_until - timer), transport->resend_after));
    }
    return next;
}

void network_resend(struct sim_task *self)
{
    struct sender sender = {{transmit, incarnation}, self};
    if (network_next_resend(self) <= scheduler_now(self->sim))
        transport_resend(&self->transport, &sender.table, scheduler_now(self->sim));
    if (self->watches_acknowledgements && self->transport.unacknowledged == 0) {
        self->watches_acknowledgements = false;
        deliver_at(self, &(struct packet){self->id, MESSAGE_ACKNOWLEDGED},
                   scheduler_now(self->sim));
    }
}

void network_post(struct sim_task *self, int to, int type, const void *body, size_t size)
{
    deliver_in_order(self, &(struct packet){to, type, 0, body, size}, 0);
}

void network_announce_change(struct sim_task *self)
{
    struct sim_launch *sim = self->sim;
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (task != self->id && atomic_load(&sim->tasks[task].watching) &&
            atomic_exchange(&sim->tasks[task].watching, false))
            deliver_at(self, &(struct packet){task, MESSAGE_STORAGE_CHANGED},
                       scheduler_now(sim) + scheduler_draw(sim, COST_MESSAGE));
}

void network_remind(struct sim_task *self, int64_t time)
{
    if (atomic_exchange(&sim_task_slot(self)->watching, false))
        deliver_at(self, &(struct packet){self->id, MESSAGE_STORAGE_CHANGED}, time);
}
