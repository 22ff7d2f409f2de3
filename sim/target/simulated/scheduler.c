#include "sim/target/simulated/scheduler.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "runtime/base/rng.h"
#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/network.h"

enum { STRAGGLER_ODDS = 50, STRAGGLER_FACTOR = 10 };

int64_t scheduler_now(const struct world *world)
{
    return world->options.free ? monotonic_ns() - world->origin : world->now;
}

int64_t scheduler_draw(struct world *world, int64_t typical)
{
    if (world->options.free)
        return 0;
    int64_t drawn = typical - typical / 4 + (int64_t)rng_below(&world->rng, typical / 2 + 1);
    return rng_below(&world->rng, STRAGGLER_ODDS) == 0 ? drawn * STRAGGLER_FACTOR : drawn;
}

static void signal_supervisor(const struct world *world)
{
    if (kill(world->supervisor_pid, SIGUSR1) < 0)
        die("cannot signal the harness: %s", strerror(errno));
}

/* The supervisor wins a tie, and has the baton when nobody is due. */
static void pass_baton(struct world *world, int from)
{
    int next = world->supervisor;
    for (int task = 0; task < world->supervisor; task++)
        if (world->wake_at[task] < world->wake_at[next])
            next = task;
    if (world->wake_at[next] != NEVER)
        world->now = MAX(world->now, world->wake_at[next]);
    atomic_store(&world->turn, next);
    if (next == from)
        return;
    world->hand_offs++;
    if (next == world->supervisor)
        signal_supervisor(world);
    else
        doorbell_ring(&world->tasks[next].bell);
}

void scheduler_enter(struct agent *agent)
{
    struct doorbell *bell = &agent_slot(agent)->bell;
    while (!agent->world->options.free) {
        uint32_t seen = atomic_load(&bell->rings);
        if (atomic_load(&agent->world->turn) == agent->task)
            return;
        doorbell_wait(bell, seen, NEVER);
    }
}

static void yield_until(struct agent *agent, int64_t time)
{
    agent->world->wake_at[agent->task] = time;
    pass_baton(agent->world, agent->task);
    scheduler_enter(agent);
}

static void wait_for_bell(struct agent *agent, uint32_t seen, int64_t until)
{
    struct task_slot *slot = agent_slot(agent);
    atomic_store(&slot->outside, true);
    doorbell_wait(&slot->bell, seen,
                  until == NEVER ? NEVER : MAX(0, until - scheduler_now(agent->world)));
    atomic_store(&slot->outside, false);
}

static void beat(struct world *world)
{
    atomic_fetch_add_explicit(&world->heartbeat, 1, memory_order_relaxed);
}

static void pass_time(struct agent *agent, int64_t until)
{
    struct world *world = agent->world;
    beat(world);
    if (!world->options.free)
        yield_until(agent, until);
    while (scheduler_now(world) < until)
        wait_for_bell(agent, atomic_load(&agent_slot(agent)->bell.rings), until);
}

/* A host's network stack goes on resending while its process is busy or stopped. */
static void sleep_until(struct agent *agent, int64_t until)
{
    for (int64_t resend; (resend = network_next_resend(agent)) < until;) {
        pass_time(agent, resend);
        network_resend(agent);
    }
    pass_time(agent, until);
}

void scheduler_heed_pause(struct agent *agent)
{
    for (const struct fault *fault = NULL; (fault = faults_next(agent, fault));) {
        if (fault->type->halts && fault_strike(agent, fault)) {
            sleep_until(agent, fault_end(agent->world, fault));
            fault = NULL; /* another may have begun meanwhile */
        }
    }
}

void scheduler_sleep(struct agent *agent, int64_t ns)
{
    sleep_until(agent, scheduler_now(agent->world) + MAX(ns, 0));
    scheduler_heed_pause(agent);
}

/* What a slow role adds to a piece of work. */
static int64_t slowdown(struct agent *agent, int64_t typical)
{
    int64_t extra = 0;
    FAULTS_EACH (fault, agent)
        if (fault->type->slowdown)
            extra += fault->type->slowdown(agent, fault, typical);
    return extra;
}

void scheduler_spend(struct agent *agent, int64_t typical)
{
    scheduler_sleep(agent, scheduler_draw(agent->world, typical) + slowdown(agent, typical));
}

void scheduler_compute(struct agent *agent, int64_t typical)
{
    /* Most of the time is fixed: computing varies less than a disk or a network does. */
    int64_t varying = agent->world->options.free ? 0 : typical / 4;
    scheduler_sleep(agent, typical - varying + scheduler_draw(agent->world, varying) +
                               slowdown(agent, typical));
}

struct message *scheduler_receive(struct agent *agent, uint32_t types, const char *reason)
{
    struct world *world = agent->world;
    struct task_slot *slot = agent_slot(agent);
    struct message *message;
    beat(world);
    atomic_store(&slot->listening, types);
    for (;;) {
        uint32_t seen = atomic_load(&slot->bell.rings);
        network_resend(agent);
        int64_t next_due = network_next_resend(agent);
        message = inbox_take(&agent->inbox, types, scheduler_now(world), &next_due);
        if (message || !reason)
            break;
        *(char *)mempcpy(slot->reason, reason, strnlen(reason, sizeof slot->reason - 1)) = '\0';
        if (!world->options.free) {
            yield_until(agent, next_due);
            continue;
        }
        atomic_store(&slot->stuck_since, next_due == NEVER ? (int64_t)seen : -1);
        wait_for_bell(agent, seen, next_due);
        atomic_store(&slot->stuck_since, -1);
    }
    atomic_store(&slot->listening, 0);
    scheduler_heed_pause(agent);
    return message;
}

void scheduler_notify(struct world *world, int task, int type, int64_t due)
{
    struct task_slot *slot = &world->tasks[task];
    if (!(atomic_load(&slot->listening) >> type & 1))
        return;
    if (world->options.free)
        doorbell_ring(&slot->bell);
    else
        world->wake_at[task] = MIN(world->wake_at[task], due);
}

void scheduler_leave(struct agent *agent)
{
    struct world *world = agent->world;
    if (world->options.free) {
        signal_supervisor(world);
        return;
    }
    world->wake_at[world->supervisor] = world->wake_at[agent->task] = world->now;
    pass_baton(world, agent->task);
}

void scheduler_call_supervisor(struct agent *agent)
{
    scheduler_leave(agent);
    scheduler_enter(agent);
}

void scheduler_add_task(struct world *world, int task)
{
    struct task_slot *slot = &world->tasks[task];
    stack_drain(&slot->mailbox); /* what was sent to its last life is lost */
    atomic_store(&slot->stuck_since, -1);
    atomic_store(&slot->guard, GUARD_OPEN);
    atomic_store(&slot->outside, false);
    atomic_store(&slot->alive, true);
    world->wake_at[task] = world->now + scheduler_draw(world, COST_MESSAGE);
}

void scheduler_remove_task(struct world *world, int task)
{
    struct task_slot *slot = &world->tasks[task];
    atomic_store(&slot->alive, false);
    atomic_store(&slot->watching, false);
    atomic_store(&slot->listening, 0);
    world->wake_at[task] = NEVER;
}

void scheduler_release(struct world *world, int64_t deadline)
{
    world->wake_at[world->supervisor] = deadline;
    pass_baton(world, world->supervisor);
}

/* A task that stayed due in the past would run before the supervisor, even when that is called. */
void scheduler_skip_to(struct world *world, int64_t time)
{
    for (int task = 0; task < world->supervisor; task++)
        if (world->wake_at[task] != NEVER)
            world->wake_at[task] += time - world->now;
    world->now = time;
}

/* The sum of all bells' rings if every task was seen to wait without end; else -1. */
static int64_t rings_if_stuck(const struct world *world)
{
    int64_t total = 0;
    for (int task = 0; task < world->supervisor; task++) {
        const struct task_slot *slot = &world->tasks[task];
        if (!atomic_load(&slot->alive))
            continue;
        int64_t rings = atomic_load(&slot->bell.rings);
        if (world->options.free ? atomic_load(&slot->stuck_since) != rings
                                : world->wake_at[task] != NEVER)
            return -1;
        total += rings;
    }
    return total;
}

bool scheduler_is_stuck(const struct world *world)
{
    /* In free mode one pass could miss a ring from a task that it has yet to visit. */
    int64_t rings = rings_if_stuck(world);
    return rings >= 0 && rings == rings_if_stuck(world);
}
