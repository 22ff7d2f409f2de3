#include "sim/target/simulated/scheduler.h"

#include <sys/param.h>

#include "runtime/base/heap.h"
#include "runtime/base/rng.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/network.h"

enum { STRAGGLER_ODDS = 50, STRAGGLER_FACTOR = 10 };

int64_t scheduler_now(const struct sim_launch *sim)
{
    return sim->live.options->free ? monotonic_ns() - sim->schedule.origin : sim->schedule.now;
}

int64_t scheduler_draw(struct sim_launch *sim, int64_t typical)
{
    if (sim->live.options->free)
        return 0;
    int64_t drawn = typical - typical / 4 + (int64_t)rng_below(&sim->schedule.rng, typical / 2 + 1);
    return rng_below(&sim->schedule.rng, STRAGGLER_ODDS) == 0 ? drawn * STRAGGLER_FACTOR : drawn;
}

/* Lets the task that is due first run. The supervisor wins a tie, and runs if no task is due. */
static void pass_turn(struct sim_launch *sim, int from)
{
    int next = sim->schedule.supervisor;
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (sim->schedule.wake_at[task] < sim->schedule.wake_at[next])
            next = task;
    if (sim->schedule.wake_at[next] != NEVER)
        sim->schedule.now = MAX(sim->schedule.now, sim->schedule.wake_at[next]);
    atomic_store(&sim->schedule.turn, next);
    if (next != from)
        sim->executor->wake(sim, next);
}

void scheduler_enter(struct sim_task *self)
{
    if (!self->sim->live.options->free)
        self->sim->executor->await_turn(self);
}

static void yield_until(struct sim_task *self, int64_t time)
{
    self->sim->schedule.wake_at[self->id] = time;
    pass_turn(self->sim, self->id);
    scheduler_enter(self);
}

static void wait_for_bell(struct sim_task *self, uint32_t seen, int64_t until)
{
    struct task_slot *slot = sim_task_slot(self);
    atomic_store(&slot->outside, true);
    doorbell_wait(&slot->bell, seen,
                  until == NEVER ? NEVER : MAX(0, until - scheduler_now(self->sim)));
    atomic_store(&slot->outside, false);
}

static void count_heartbeat(struct sim_launch *sim)
{
    atomic_fetch_add_explicit(&sim->schedule.heartbeat, 1, memory_order_relaxed);
}

static void pass_time(struct sim_task *self, int64_t until)
{
    struct sim_launch *sim = self->sim;
    count_heartbeat(sim);
    if (!sim->live.options->free)
        yield_until(self, until);
    while (scheduler_now(sim) < until)
        wait_for_bell(self, atomic_load(&sim_task_slot(self)->bell.rings), until);
}

/* A host's network stack goes on resending while its process is busy or stopped. */
static void sleep_until(struct sim_task *self, int64_t until)
{
    for (int64_t resend; (resend = network_next_resend(self)) < until;) {
        pass_time(self, resend);
        network_resend(self);
    }
    pass_time(self, until);
}

void scheduler_wait_out_pause(struct sim_task *self)
{
    /* Another pause may have begun by the time that one ends. */
    for (int64_t until; (until = faults_paused_until(&self->caller)) >= 0;)
        sleep_until(self, until);
}

void scheduler_await_faults(struct sim_task *self, bool action_due)
{
    if (action_due) {
        scheduler_leave(self);
        scheduler_enter(self);
    }
    while (action_due && faults_any_due(self->caller.live))
        scheduler_sleep(self, 100 * MICROSECOND);
    scheduler_wait_out_pause(self);
}

void scheduler_arrive(struct sim_task *self, const char *point)
{
    struct live_launch *live = &self->sim->live;
    bool due = faults_notice(&self->caller, point ? AT_POINT : AT_FILE_OP, point, 0);
    if (live->options->on_arrival && live->options->in_process && !live->second_job) {
        OUTSIDE_HEAP;
        live->options->on_arrival(live->options->context, live, self->caller.role, point, due);
    }
    scheduler_await_faults(self, due);
}

void scheduler_sleep(struct sim_task *self, int64_t ns)
{
    sleep_until(self, scheduler_now(self->sim) + MAX(ns, 0));
    scheduler_wait_out_pause(self);
}

void scheduler_spend(struct sim_task *self, int64_t typical)
{
    scheduler_sleep(self,
                    scheduler_draw(self->sim, typical) + faults_slowdown(&self->caller, typical));
}

void scheduler_compute(struct sim_task *self, int64_t typical)
{
    /* Most of the time is fixed: computing varies less than a disk or a network does. */
    int64_t varying = self->sim->live.options->free ? 0 : typical / 4;
    scheduler_sleep(self, typical - varying + scheduler_draw(self->sim, varying) +
                              faults_slowdown(&self->caller, typical));
}

struct message *scheduler_receive(struct sim_task *self, uint32_t types, const char *reason)
{
    struct sim_launch *sim = self->sim;
    struct task_slot *slot = sim_task_slot(self);
    struct message *message;
    count_heartbeat(sim);
    atomic_store(&slot->listening, types);
    for (;;) {
        uint32_t seen = atomic_load(&slot->bell.rings);
        network_resend(self);
        int64_t next_due = network_next_resend(self);
        message = inbox_take(&self->inbox, types, scheduler_now(sim), &next_due);
        if (message || !reason)
            break;
        *(char *)mempcpy(slot->reason, reason, strnlen(reason, sizeof slot->reason - 1)) = '\0';
        if (!sim->live.options->free) {
            yield_until(self, next_due);
            continue;
        }
        atomic_store(&slot->stuck_since, next_due == NEVER ? (int64_t)seen : -1);
        wait_for_bell(self, seen, next_due);
        atomic_store(&slot->stuck_since, -1);
    }
    atomic_store(&slot->listening, 0);
    scheduler_wait_out_pause(self);
    return message;
}

void scheduler_notify(struct sim_launch *sim, int task, int type, int64_t due)
{
    struct task_slot *slot = &sim->tasks[task];
    if (!(atomic_load(&slot->listening) >> type & 1))
        return;
    if (sim->live.options->free)
        doorbell_ring(&slot->bell);
    else
        sim->schedule.wake_at[task] = MIN(sim->schedule.wake_at[task], due);
}

void scheduler_leave(struct sim_task *self)
{
    struct sim_launch *sim = self->sim;
    if (sim->live.options->free) {
        sim->executor->wake(sim, sim->schedule.supervisor);
        return;
    }
    sim->schedule.wake_at[sim->schedule.supervisor] = sim->schedule.wake_at[self->id] =
        sim->schedule.now;
    pass_turn(sim, self->id);
}

void scheduler_add_task(struct sim_launch *sim, int task)
{
    struct task_slot *slot = &sim->tasks[task];
    stack_drain(&slot->mailbox); /* what was sent to its last life is lost */
    atomic_store(&slot->stuck_since, -1);
    atomic_store(&slot->guard, GUARD_OPEN);
    atomic_store(&slot->outside, false);
    atomic_store(&slot->alive, true);
    sim->schedule.wake_at[task] = sim->schedule.now + scheduler_draw(sim, COST_MESSAGE);
}

void scheduler_remove_task(struct sim_launch *sim, int task)
{
    struct task_slot *slot = &sim->tasks[task];
    atomic_store(&slot->alive, false);
    atomic_store(&slot->watching, false);
    atomic_store(&slot->listening, 0);
    sim->schedule.wake_at[task] = NEVER;
}

void scheduler_release(struct sim_launch *sim, int64_t deadline)
{
    sim->schedule.wake_at[sim->schedule.supervisor] = deadline;
    pass_turn(sim, sim->schedule.supervisor);
}

/* A task that stayed due in the past would run before the supervisor, even when that is called. */
void scheduler_skip_to(struct sim_launch *sim, int64_t time)
{
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (sim->schedule.wake_at[task] != NEVER)
            sim->schedule.wake_at[task] += time - sim->schedule.now;
    sim->schedule.now = time;
}

/* Returns the sum of all doorbells' rings if every task waits without a time limit, else -1. */
static int64_t rings_if_stuck(const struct sim_launch *sim)
{
    int64_t total = 0;
    for (int task = 0; task < sim->schedule.supervisor; task++) {
        const struct task_slot *slot = &sim->tasks[task];
        if (!atomic_load(&slot->alive))
            continue;
        int64_t rings = atomic_load(&slot->bell.rings);
        if (sim->live.options->free ? atomic_load(&slot->stuck_since) != rings
                                    : sim->schedule.wake_at[task] != NEVER)
            return -1;
        total += rings;
    }
    return total;
}

bool scheduler_is_stuck(const struct sim_launch *sim)
{
    /* In free mode one pass could miss a ring from a task that it has yet to visit. */
    int64_t rings = rings_if_stuck(sim);
    return rings >= 0 && rings == rings_if_stuck(sim);
}
