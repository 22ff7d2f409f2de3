#include "sim/target/simulated/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"

#define TICK (20 * MILLISECOND)

static const struct cluster *cluster_of(const struct supervisor *supervisor)
{
    return &supervisor->live->spec->job.cluster;
}

static void record_role(struct supervisor *supervisor, enum record_kind kind, int role,
                        enum role_exit exit)
{
    history_append(&supervisor->live->harness,
                   (struct record){.kind = kind, .role = role, .exit = exit});
}

void supervisor_end(struct supervisor *supervisor, enum outcome outcome)
{
    int roles = cluster_roles(cluster_of(supervisor));
    for (int role = 0; role < roles; role++)
        if (supervisor->processes[role].pid)
            process_signal_kill(supervisor, role);
    for (int role = 0; role < roles; role++) {
        if (supervisor->processes[role].pid) {
            process_reap(supervisor, role, true);
            record_role(supervisor, RECORD_KILLED, role, 0);
        }
    }
    supervisor->live->end->outcome = outcome;
    supervisor->live->over = true;
}

bool supervisor_kill(struct supervisor *supervisor, int role)
{
    struct sim_launch *sim = supervisor->sim;
    const struct cluster *cluster = cluster_of(supervisor);
    struct process *process = &supervisor->processes[role];
    if (!process->pid)
        return false;
    process_signal_kill(supervisor, role);
    process_reap(supervisor, role, true);
    /* In free mode it may have been exiting already. */
    if (atomic_load(&sim->roles[role].exited))
        return false;
    record_role(supervisor, RECORD_KILLED, role, 0);
    if (sim->live.spec->restart_delay != NEVER &&
        (!supervisor->chief_done || role_kind(cluster, role) == CKPTSIM_EVALUATOR))
        process->restart_at = scheduler_now(sim) + sim->live.spec->restart_delay;
    struct death death = {role, sim->roles[role].incarnation};
    network_post(&supervisor->task, coordinator_task(cluster), MESSAGE_DIED, &death, sizeof death);
    return true;
}

void supervisor_tell_chief(struct supervisor *supervisor, enum message_type type)
{
    supervisor->told |= UINT32_C(1) << type;
    network_post(&supervisor->task, coordinator_task(cluster_of(supervisor)), type, NULL, 0);
}

/* The supervisor stops the others, because the chief could be killed halfway through that. */
static void on_chief_done(struct supervisor *supervisor)
{
    const struct cluster *cluster = cluster_of(supervisor);
    supervisor->chief_done = true;
    if (supervisor->live->spec->ends_with == ENDS_WITH_CHIEF) {
        supervisor_end(supervisor, OUTCOME_COMPLETED);
        return;
    }
    for (int role = 0; role < cluster_roles(cluster); role++) {
        if (role_kind(cluster, role) != CKPTSIM_EVALUATOR)
            supervisor->processes[role].restart_at = NEVER;
        network_post(&supervisor->task, role, MESSAGE_STOP, NULL, 0);
    }
}

static void handle_exits(struct supervisor *supervisor)
{
    for (int role = 0; role < cluster_roles(cluster_of(supervisor)) && !supervisor->live->over;
         role++) {
        const struct role_slot *slot = &supervisor->sim->roles[role];
        struct process *process = &supervisor->processes[role];
        if (process->exit_seen || !atomic_load(&slot->exited))
            continue;
        process->exit_seen = true;
        if (process->pid)
            process_reap(supervisor, role, true);
        record_role(supervisor, RECORD_EXITED, role, slot->exit);
        if (slot->exit != ROLE_DONE)
            supervisor_end(supervisor, slot->exit == ROLE_FAILED ? OUTCOME_FAILED : OUTCOME_KILLED);
        else if (role == cluster_chief(cluster_of(supervisor)))
            on_chief_done(supervisor);
    }
}

/* Restarts the roles that are due, and returns the time of the next restart. */
static int64_t handle_restarts(struct supervisor *supervisor)
{
    struct sim_launch *sim = supervisor->sim;
    int64_t next = NEVER;
    for (int role = 0; role < cluster_roles(cluster_of(supervisor)); role++) {
        if (supervisor->processes[role].restart_at <= scheduler_now(sim)) {
            sim->roles[role].incarnation++;
            record_role(supervisor, RECORD_RESTARTED, role, 0);
            process_prepare(supervisor, role);
            if (supervisor->chief_done)
                network_post(&supervisor->task, role, MESSAGE_STOP, NULL, 0);
            for (enum message_type type = 0; type < MESSAGE_HELLO; type++)
                if (role == cluster_chief(cluster_of(supervisor)) && supervisor->told >> type & 1)
                    supervisor_tell_chief(supervisor, type);
            process_start(supervisor, role);
        }
        next = MIN(next, supervisor->processes[role].restart_at);
    }
    return next;
}

/* In free mode a role may exit at any moment, and what follows from that is still to be done. */
static bool has_unseen_exit(const struct supervisor *supervisor)
{
    for (int role = 0; role < cluster_roles(cluster_of(supervisor)); role++)
        if (atomic_load(&supervisor->sim->roles[role].exited) &&
            !supervisor->processes[role].exit_seen)
            return true;
    return false;
}

static bool is_anyone_left(const struct supervisor *supervisor)
{
    for (int role = 0; role < cluster_roles(cluster_of(supervisor)); role++) {
        const struct process *process = &supervisor->processes[role];
        if (process->pid || process->restart_at != NEVER)
            return true;
    }
    return has_unseen_exit(supervisor);
}

static void declare_hang(struct supervisor *supervisor)
{
    const struct sim_launch *sim = supervisor->sim;
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (atomic_load(&sim->tasks[task].alive) && *sim->tasks[task].reason)
            history_append(&supervisor->live->harness,
                           (struct record){.kind = RECORD_WAITING,
                                           .role = task_role(cluster_of(supervisor), task),
                                           .text = sim->tasks[task].reason,
                                           .version_wait = sim->tasks[task].version_wait});
    supervisor_end(supervisor, OUTCOME_HANG);
}

struct watchdog {
    uint64_t heartbeat;
    int64_t quiet; /* counted in ticks that ran out, so a suspended harness raises no alarm */
};

static void check_watchdog(struct supervisor *supervisor, struct watchdog *watchdog)
{
    const struct sim_launch *sim = supervisor->sim;
    int busy = -1;
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (atomic_load(&sim->tasks[task].alive) && !atomic_load(&sim->tasks[task].outside) &&
            (sim->live.options->free || atomic_load(&sim->schedule.turn) == task))
            busy = task;
    uint64_t heartbeat = atomic_load(&sim->schedule.heartbeat);
    *watchdog = (struct watchdog){
        heartbeat, busy >= 0 && heartbeat == watchdog->heartbeat ? watchdog->quiet + TICK : 0};
    if (watchdog->quiet > MAX(sim->live.run->scenario->watchdog, SECOND))
        launch_fail(
            supervisor->live,
            "%s has computed for %s without a pause; if the model is that large, raise 'watchdog'",
            role_name(cluster_of(supervisor), task_role(cluster_of(supervisor), busy)).text,
            format_duration(watchdog->quiet).text);
}

/* Sleeps until a role calls or dies, or for a tick at most. */
static void wait_for_roles(struct supervisor *supervisor, const sigset_t *signals, int64_t most,
                           struct watchdog *watchdog)
{
    int signal = sigtimedwait(signals, NULL, &(struct timespec){0, MAX(0, MIN(most, TICK))});
    if (signal < 0 && errno != EAGAIN && errno != EINTR)
        launch_fail_errno(supervisor->live, errno, "cannot wait for the roles");
    if (signal < 0 && most >= TICK)
        check_watchdog(supervisor, watchdog);
    /* The supervisor of a second job may have taken the signal, hence the look at each tick. */
    for (int role = 0; signal != SIGUSR1 && role < cluster_roles(cluster_of(supervisor)); role++)
        if (supervisor->processes[role].pid && !atomic_load(&supervisor->sim->roles[role].exited))
            process_reap(supervisor, role, false);
    if (interrupted())
        launch_fail(supervisor->live, "interrupted");
}

static void supervise(struct supervisor *supervisor, const sigset_t *signals)
{
    struct sim_launch *sim = supervisor->sim;
    struct watchdog watchdog = {0};
    while (!supervisor->live->broken) {
        handle_exits(supervisor);
        int64_t deadline = supervisor->live->over ? NEVER : faults_run_due(supervisor->live);
        if (!supervisor->live->over && supervisor->kill_at <= scheduler_now(sim) &&
            is_anyone_left(supervisor))
            supervisor_end(supervisor, OUTCOME_KILLED);
        if (supervisor->live->over)
            return;
        if (supervisor->live->broken)
            break;
        int64_t next_restart = handle_restarts(supervisor);
        deadline = MIN(MIN(deadline, next_restart), supervisor->kill_at);
        if (!is_anyone_left(supervisor)) {
            supervisor_end(supervisor, supervisor->chief_done ? OUTCOME_COMPLETED : OUTCOME_KILLED);
            return;
        }
        if (deadline == NEVER && scheduler_is_stuck(sim) && !has_unseen_exit(supervisor)) {
            declare_hang(supervisor);
            return;
        }
        if (sim->live.options->free) {
            wait_for_roles(supervisor, signals, deadline - scheduler_now(sim), &watchdog);
            continue;
        }
        scheduler_release(sim, deadline);
        while (atomic_load(&sim->schedule.turn) != sim->schedule.supervisor &&
               !supervisor->live->broken)
            wait_for_roles(supervisor, signals, TICK, &watchdog);
    }
    supervisor_end(supervisor, OUTCOME_FAILED);
}

int supervisor_run(struct sim_launch *sim)
{
    struct supervisor *supervisor = &(struct supervisor){sim, &sim->live, .kill_at = NEVER};
    int *held_fds = sim->lock.sockets;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, held_fds) < 0)
        return fail_errno(supervisor->live->error, errno, "cannot make a socket");
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGUSR1);
    /* An ignored SIGCHLD, inherited from whoever started us, would reap the roles unseen. */
    if (sigprocmask(SIG_BLOCK, &signals, &before) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return fail_errno(supervisor->live->error, errno, "cannot block signals");

    int roles = cluster_roles(cluster_of(supervisor));
    supervisor->task = sim_task_create(sim, sim->schedule.supervisor, HARNESS);
    supervisor->processes = xcalloc(roles, sizeof *supervisor->processes);
    faults_begin(supervisor->live);
    for (int role = 0; role < roles; role++) {
        VEC_PUSH(&supervisor->live->end->memory, {0, -1});
        process_prepare(supervisor, role);
    }
    for (int role = 0; role < roles && !supervisor->live->broken; role++)
        process_start(supervisor, role);
    sim->supervisor = supervisor;
    supervise(supervisor, &signals);
    sim->supervisor = NULL;
    sim_task_free(&supervisor->task);
    free(supervisor->processes);
    if (close(held_fds[0]) < 0 || close(held_fds[1]) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot close a socket");

    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        ;
    if (sigprocmask(SIG_SETMASK, &before, NULL) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot unblock signals");
    return supervisor->live->broken ? -1 : 0;
}
