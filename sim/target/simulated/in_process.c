/*
 * The roles as coroutines of the harness, in lockstep and on files in memory. Each role has a heap
 * of its own. A kill drops that heap, the role's stacks and its open files, and none of its code
 * runs again, just as after SIGKILL. A role that crashes or spins takes the harness's process with
 * it, so a search runs this in workers.
 */
#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "runtime/checkpoint/parse_cache.h"
#include "sim/base/coroutine.h"
#include "sim/base/interrupt.h"
#include "sim/base/memory_fs.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/scheduler.h"

#define CPU_TICK (100 * MILLISECOND)

struct in_process {
    struct heap **heaps;           /* by role */
    struct coroutine **coroutines; /* by task */
    int held_file;                 /* or -1 */
    struct supervisor *outer;      /* the first job's, if this is a second job */
};

static struct supervisor *volatile watched;

static struct in_process *state_of(const struct sim_launch *sim)
{
    return sim->supervisor->executor_state;
}

/* The role may be anywhere, even within malloc, so this process cannot go on. */
static void on_tick(int signal_number)
{
    (void)signal_number;
    struct error alarm;
    if (!watched || !heap_in_use() || supervisor_watch(watched, CPU_TICK, &alarm) == 0)
        return;
    char line[sizeof alarm.text + 16];
    char *end = stpcpy(stpcpy(stpcpy(line, "ckptsim: "), alarm.text), "\n");
    ssize_t written = write(STDERR_FILENO, line, end - line);
    (void)written; /* the status tells as much */
    _exit(3);
}

/* The timer counts CPU time, so neither a plug-in nor a busy machine can raise the alarm. */
static int watch(struct supervisor *supervisor)
{
    const struct timeval tick = {0, supervisor ? CPU_TICK / MICROSECOND : 0};
    const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    watched = supervisor;
    return supervisor && sigaction(SIGVTALRM, &action, NULL) < 0
               ? -1
               : setitimer(ITIMER_VIRTUAL, &(struct itimerval){tick, tick}, NULL);
}

static void *open_launch(struct supervisor *supervisor)
{
    struct supervisor *outer = watched;
    if (watch(supervisor) < 0) {
        watched = outer;
        launch_fail_errno(supervisor->live, errno, "cannot start the watchdog");
        return NULL;
    }
    json_set_alloc_funcs(xmalloc, free);
    int tasks = supervisor->sim->schedule.supervisor + 1;
    struct in_process state = {xcalloc(tasks, sizeof(struct heap *)),
                               xcalloc(tasks, sizeof(struct coroutine *)), -1, outer};
    state.coroutines[tasks - 1] = coroutine_running();
    return xmemdup(&state, sizeof state);
}

void in_process_resume(struct sim_launch *sim)
{
    if (watch(sim->supervisor) < 0)
        launch_fail_errno(&sim->live, errno, "cannot start the watchdog");
}

static void close_launch(struct supervisor *supervisor)
{
    struct in_process *state = supervisor->executor_state;
    if (watch(state->outer) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot stop the watchdog");
    if (state->held_file >= 0)
        memory_fs_close(state->held_file);
    if (!state->outer)
        parse_cache_trim();
    free(state->heaps);
    free(state->coroutines);
    free(state);
}

static void run_task(void *environment)
{
    environment_run(environment);
}

static bool start(struct supervisor *supervisor, int role)
{
    struct in_process *state = supervisor->executor_state;
    struct heap *harness = heap_use(state->heaps[role] = heap_create());
    int tasks[MAX_ROLE_TASKS];
    for (int i = role_tasks(&supervisor->live->spec->job, role, tasks); i-- > 0;)
        state->coroutines[tasks[i]] =
            coroutine_create(run_task, environment_create(supervisor->sim, tasks[i], role));
    heap_use(harness);
    return true;
}

/* The role stands still while the supervisor runs, and reap follows before it could run again. */
static void do_not_signal(struct supervisor *supervisor, int role)
{
    (void)supervisor, (void)role;
}

static void reap(struct supervisor *supervisor, int role)
{
    struct in_process *state = supervisor->executor_state;
    int tasks[MAX_ROLE_TASKS];
    for (int i = role_tasks(&supervisor->live->spec->job, role, tasks); i-- > 0;)
        coroutine_discard(state->coroutines[tasks[i]]);
    memory_fs_close_all(state->heaps[role]);
    heap_discard(state->heaps[role]);
}

static void switch_to(const struct sim_launch *sim, int task)
{
    const struct in_process *state = state_of(sim);
    heap_use(task == sim->schedule.supervisor
                 ? NULL
                 : state->heaps[task_role(&sim->live.spec->job.cluster, task)]);
    coroutine_switch(state->coroutines[task]);
}

static void wait_for_roles(struct supervisor *supervisor, int64_t most)
{
    (void)most;
    const struct sim_launch *sim = supervisor->sim;
    switch_to(sim, atomic_load(&sim->schedule.turn));
    if (*sim->fatal.text)
        supervisor_take_fatal(supervisor);
}

/* The task that gave up its turn switches to the next by itself. */
static void do_not_wake(struct sim_launch *sim, int task)
{
    (void)sim, (void)task;
}

static void await_turn(struct sim_task *self)
{
    const struct sim_launch *sim = self->sim;
    int turn = interrupted() ? sim->schedule.supervisor : atomic_load(&sim->schedule.turn);
    if (turn != self->id)
        switch_to(sim, turn);
}

static void hold_file(struct sim_task *self, int handle)
{
    struct in_process *state = state_of(self->sim);
    if (state->held_file >= 0)
        sim_task_abort(self, 0, "a launch can hold only one file");
    state->held_file = memory_fs_duplicate(handle);
}

static void *allocate(struct sim_task *self, size_t size)
{
    (void)self;
    return xcalloc(1, size);
}

static __attribute__((noreturn)) void exit_role(struct sim_task *self)
{
    if (!*self->sim->fatal.text)
        scheduler_leave(self);
    switch_to(self->sim, self->sim->schedule.supervisor);
    die("a role outlived its exit");
}

const struct executor in_process_executor = {
    .open = open_launch,
    .close = close_launch,
    .start = start,
    .kill = do_not_signal,
    .reap = reap,
    .wait = wait_for_roles,
    .wake = do_not_wake,
    .await_turn = await_turn,
    .hold_file = hold_file,
    .allocate = allocate,
    .exit = exit_role,
};
