/* The roles' processes. Only a process id that fork gave is ever signalled or waited for. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/allocator.h"
#include "runtime/roles/roles.h"
#include "sim/target/simulated/scheduler.h"
#include "sim/target/simulated/supervisor.h"

enum { MAX_ROLE_TASKS = 2 + MAX_SAVERS };

/* Lists the role's tasks, and returns how many there are. */
static int tasks_of(const struct job *job, int role, int tasks[MAX_ROLE_TASKS])
{
    int count = 0;
    tasks[count++] = role;
    if (role == cluster_chief(&job->cluster))
        tasks[count++] = coordinator_task(&job->cluster);
    for (int saver = 0; saver < savers_per_role(job); saver++)
        if (task_exists(job, saver_task(job, role, saver)))
            tasks[count++] = saver_task(job, role, saver);
    return count;
}

void process_start(struct supervisor *supervisor, int role)
{
    pid_t pid = allocator_fork();
    if (pid == 0)
        environment_run_role(supervisor->sim, role);
    if (pid < 0)
        launch_fail_errno(supervisor->live, errno, "cannot start %s",
                          role_name(&supervisor->live->spec->job.cluster, role).text);
    supervisor->processes[role] = (struct process){MAX(pid, 0), NEVER};
}

void process_prepare(struct supervisor *supervisor, int role)
{
    int tasks[MAX_ROLE_TASKS];
    for (int i = tasks_of(&supervisor->live->spec->job, role, tasks); i-- > 0;)
        scheduler_add_task(supervisor->sim, tasks[i]);
}

/* The wait has a limit, because the task that holds the guard may have died. */
static void close_guard(struct task_slot *slot)
{
    int64_t deadline = monotonic_ns() + 5 * SECOND;
    for (int open = GUARD_OPEN;
         !atomic_compare_exchange_strong(&slot->guard, &open, GUARD_CLOSED) && open == GUARD_HELD &&
         monotonic_ns() < deadline;
         open = GUARD_OPEN)
        sched_yield();
}

void process_close_guards(struct sim_launch *sim, int role)
{
    int tasks[MAX_ROLE_TASKS];
    for (int i = tasks_of(&sim->live.spec->job, role, tasks); i-- > 0;)
        close_guard(&sim->tasks[tasks[i]]);
}

void process_signal_kill(struct supervisor *supervisor, int role)
{
    if (!supervisor->live->broken)
        process_close_guards(supervisor->sim, role);
    supervisor->processes[role].killed = true;
    if (kill(supervisor->processes[role].pid, SIGKILL) < 0)
        die("cannot kill a role: %s", strerror(errno));
}

static void check_status(struct supervisor *supervisor, int role, int status)
{
    const struct sim_launch *sim = supervisor->sim;
    struct role_name name = role_name(&sim->live.spec->job.cluster, role);
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL && supervisor->processes[role].killed
                            : WEXITSTATUS(status) == 0 && atomic_load(&sim->roles[role].exited))
        return;
    if (*sim->fatal.text && !supervisor->live->broken) {
        *supervisor->live->error = sim->fatal;
        supervisor->live->broken = true;
    } else if (WIFSIGNALED(status))
        launch_fail(supervisor->live, "%s died of a signal that no fault sent: %s", name.text,
                    strsignal(WTERMSIG(status)));
    else
        launch_fail(supervisor->live, "%s exited with status %d", name.text, WEXITSTATUS(status));
}

void process_reap(struct supervisor *supervisor, int role, bool wait)
{
    struct sim_launch *sim = supervisor->sim;
    struct process *process = &supervisor->processes[role];
    struct rusage usage;
    int status;
    pid_t found;
    while ((found = wait4(process->pid, &status, wait ? 0 : WNOHANG, &usage)) < 0 && errno == EINTR)
        ;
    if (found < 0)
        die("cannot wait for a role: %s", strerror(errno));
    if (found == 0)
        return;
    process->pid = 0;
    check_status(supervisor, role, status);

    struct role_slot *slot = &sim->roles[role];
    struct role_memory *memory = &supervisor->live->end->memory.items[role];
    *memory = (struct role_memory){MAX(memory->resident, usage.ru_maxrss * 1024),
                                   atomic_load(&slot->heap)};
    if (slot->memory_size >= HUGE_PAGE)
        (void)segment_discard(slot->memory, slot->memory_size); /* it only saves memory */
    slot->memory_size = 0;
    int tasks[MAX_ROLE_TASKS];
    for (int i = tasks_of(&sim->live.spec->job, role, tasks); i-- > 0;)
        scheduler_remove_task(sim, tasks[i]);
}
