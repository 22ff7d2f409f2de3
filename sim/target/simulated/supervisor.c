#include "sim/target/simulated/supervisor.h"

#include <sys/param.h>

#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"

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

/* Empties the role's mailboxes, so it comes before the start of any role that may write to them. */
static void prepare_role(struct supervisor *supervisor, int role)
{
    int tasks[MAX_ROLE_TASKS];
    for (int i = role_tasks(&supervisor->live->spec->job, role, tasks); i-- > 0;)
        scheduler_add_task(supervisor->sim, tasks[i]);
}

static void start_role(struct supervisor *supervisor, int role)
{
    supervisor->processes[role] =
        (struct process){NEVER, supervisor->sim->executor->start(supervisor, role)};
}

static void kill_role(struct supervisor *supervisor, int role)
{
    supervisor->processes[role].killed = true;
    supervisor->sim->executor->kill(supervisor, role);
}

void supervisor_forget(struct supervisor *supervisor, int role)
{
    supervisor->processes[role].running = false;
    int tasks[MAX_ROLE_TASKS];
    for (int i = role_tasks(&supervisor->live->spec->job, role, tasks); i-- > 0;)
        scheduler_remove_task(supervisor->sim, tasks[i]);
}

static void reap_role(struct supervisor *supervisor, int role)
{
    supervisor->sim->executor->reap(supervisor, role);
    supervisor_forget(supervisor, role);
}

void supervisor_take_fatal(struct supervisor *supervisor)
{
    if (!supervisor->live->broken)
        *supervisor->live->error = supervisor->sim->fatal;
    supervisor->live->broken = true;
}

void supervisor_end(struct supervisor *supervisor, enum outcome outcome)
{
    int roles = cluster_roles(cluster_of(supervisor));
    for (int role = 0; role < roles; role++)
        if (supervisor->processes[role].running)
            kill_role(supervisor, role);
    for (int role = 0; role < roles; role++) {
        if (supervisor->processes[role].running) {
            reap_role(supervisor, role);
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
    if (!process->running)
        return false;
    kill_role(supervisor, role);
    reap_role(supervisor, role);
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
        if (process->running)
            reap_role(supervisor, role);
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
            prepare_role(supervisor, role);
            if (supervisor->chief_done)
                network_post(&supervisor->task, role, MESSAGE_STOP, NULL, 0);
            for (enum message_type type = 0; type < MESSAGE_HELLO; type++)
                if (role == cluster_chief(cluster_of(supervisor)) && supervisor->told >> type & 1)
                    supervisor_tell_chief(supervisor, type);
            start_role(supervisor, role);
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
        if (process->running || process->restart_at != NEVER)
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

int supervisor_watch(struct supervisor *supervisor, int64_t tick, struct error *alarm)
{
    const struct sim_launch *sim = supervisor->sim;
    int busy = -1;
    for (int task = 0; task < sim->schedule.supervisor; task++)
        if (atomic_load(&sim->tasks[task].alive) && !atomic_load(&sim->tasks[task].outside) &&
            (sim->live.options->free || atomic_load(&sim->schedule.turn) == task))
            busy = task;
    uint64_t heartbeat = atomic_load(&sim->schedule.heartbeat);
    supervisor->quiet =
        busy >= 0 && heartbeat == supervisor->last_heartbeat ? supervisor->quiet + tick : 0;
    supervisor->last_heartbeat = heartbeat;
    if (supervisor->quiet <= MAX(sim->live.run->scenario->watchdog, SECOND))
        return 0;
    return fail(
        alarm,
        "%s has computed for %s without a pause; if the model is that large, raise 'watchdog'",
        role_name(cluster_of(supervisor), task_role(cluster_of(supervisor), busy)).text,
        format_duration(supervisor->quiet).text);
}

static void wait_for_roles(struct supervisor *supervisor, int64_t most)
{
    supervisor->sim->executor->wait(supervisor, most);
    if (interrupted())
        launch_fail(supervisor->live, "interrupted");
}

static void supervise(struct supervisor *supervisor)
{
    struct sim_launch *sim = supervisor->sim;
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
            wait_for_roles(supervisor, deadline - scheduler_now(sim));
            continue;
        }
        scheduler_release(sim, deadline);
        while (atomic_load(&sim->schedule.turn) != sim->schedule.supervisor &&
               !supervisor->live->broken)
            wait_for_roles(supervisor, NEVER);
    }
    supervisor_end(supervisor, OUTCOME_FAILED);
}

int supervisor_run(struct sim_launch *sim)
{
    struct supervisor *supervisor = &(struct supervisor){sim, &sim->live, .kill_at = NEVER};
    if (!(supervisor->executor_state = sim->executor->open(supervisor)))
        return -1;
    sim->supervisor = supervisor;
    int roles = cluster_roles(cluster_of(supervisor));
    supervisor->task = sim_task_create(sim, sim->schedule.supervisor, HARNESS);
    supervisor->processes = xcalloc(roles, sizeof *supervisor->processes);
    faults_begin(supervisor->live);
    for (int role = 0; role < roles; role++) {
        VEC_PUSH(&supervisor->live->end->memory, {0, -1});
        prepare_role(supervisor, role);
    }
    for (int role = 0; role < roles && !supervisor->live->broken; role++)
        start_role(supervisor, role);
    supervise(supervisor);
    sim->executor->close(supervisor);
    sim->supervisor = NULL;
    sim_task_free(&supervisor->task);
    free(supervisor->processes);
    return supervisor->live->broken ? -1 : 0;
}
