/* The roles as processes. Only a process id that fork gave is ever signalled or waited for. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/allocator.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/scheduler.h"

#define TICK (20 * MILLISECOND)

struct role_processes {
    sigset_t signals, mask_before;
    /* A descriptor that is sent to a socket and never received stays open, and keeps its lock. */
    int sockets[2];
    pid_t pids[]; /* by role */
};

/* Only a coverage build has it. A role never runs exit handlers, which are the harness's. */
void __gcov_dump(void) __attribute__((weak));

static struct role_processes *processes_of(const struct supervisor *supervisor)
{
    return supervisor->executor_state;
}

static void *open_launch(struct supervisor *supervisor)
{
    int roles = cluster_roles(&supervisor->live->spec->job.cluster);
    struct role_processes *all = xcalloc(1, sizeof *all + roles * sizeof *all->pids);
    sigemptyset(&all->signals);
    sigaddset(&all->signals, SIGCHLD);
    sigaddset(&all->signals, SIGUSR1);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, all->sockets) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot make a socket");
    /* An ignored SIGCHLD, inherited from whoever started us, would reap the roles unseen. */
    else if (sigprocmask(SIG_BLOCK, &all->signals, &all->mask_before) < 0 ||
             signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        launch_fail_errno(supervisor->live, errno, "cannot block signals");
    else
        return all;
    free(all);
    return NULL;
}

static void close_launch(struct supervisor *supervisor)
{
    struct role_processes *all = processes_of(supervisor);
    if (close(all->sockets[0]) < 0 || close(all->sockets[1]) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot close a socket");
    while (sigtimedwait(&all->signals, NULL, &(struct timespec){0}) > 0)
        ;
    if (sigprocmask(SIG_SETMASK, &all->mask_before, NULL) < 0)
        launch_fail_errno(supervisor->live, errno, "cannot unblock signals");
    free(all);
}

static void *run_thread(void *task)
{
    environment_run(task);
}

static _Noreturn void run_role(struct sim_launch *sim, int role)
{
    struct sim_task *first = environment_create(sim, role, role);
    /* The harness handles signals to the whole process group, and a role dies when it does. */
    if (signal(SIGINT, SIG_IGN) == SIG_ERR || signal(SIGHUP, SIG_IGN) == SIG_ERR ||
        signal(SIGTERM, SIG_IGN) == SIG_ERR || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        getppid() != sim->schedule.supervisor_pid)
        sim_task_abort(first, errno, "cannot tie a role to the harness");
    int tasks[MAX_ROLE_TASKS];
    for (int i = 1, count = role_tasks(&sim->live.spec->job, role, tasks); i < count; i++) {
        pthread_t thread;
        int cause =
            pthread_create(&thread, NULL, run_thread, environment_create(sim, tasks[i], role));
        if (cause != 0)
            sim_task_abort(first, cause, "cannot start a thread");
    }
    environment_run(first);
}

static bool start(struct supervisor *supervisor, int role)
{
    pid_t pid = allocator_fork();
    if (pid == 0)
        run_role(supervisor->sim, role);
    if (pid < 0)
        launch_fail_errno(supervisor->live, errno, "cannot start %s",
                          role_name(&supervisor->live->spec->job.cluster, role).text);
    processes_of(supervisor)->pids[role] = pid;
    return pid > 0;
}

static void send_kill(struct supervisor *supervisor, int role)
{
    if (!supervisor->live->broken)
        role_close_guards(supervisor->sim, role);
    if (kill(processes_of(supervisor)->pids[role], SIGKILL) < 0)
        die("cannot kill a role: %s", strerror(errno));
}

static void check_status(struct supervisor *supervisor, int role, int status)
{
    const struct sim_launch *sim = supervisor->sim;
    struct role_name name = role_name(&sim->live.spec->job.cluster, role);
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL && supervisor->processes[role].killed
                            : WEXITSTATUS(status) == 0 && atomic_load(&sim->roles[role].exited))
        return;
    if (*sim->fatal.text)
        supervisor_take_fatal(supervisor);
    else if (WIFSIGNALED(status))
        launch_fail(supervisor->live, "%s died of a signal that no fault sent: %s", name.text,
                    strsignal(WTERMSIG(status)));
    else
        launch_fail(supervisor->live, "%s exited with status %d", name.text, WEXITSTATUS(status));
}

/* Returns false if the process still runs, which takes WNOHANG. */
static bool collect(struct supervisor *supervisor, int role, int flags)
{
    struct rusage usage;
    int status;
    pid_t found =
        TEMP_FAILURE_RETRY(wait4(processes_of(supervisor)->pids[role], &status, flags, &usage));
    if (found < 0)
        die("cannot wait for a role: %s", strerror(errno));
    if (found == 0)
        return false;
    check_status(supervisor, role, status);

    struct role_slot *slot = &supervisor->sim->roles[role];
    struct role_memory *memory = &supervisor->live->end->memory.items[role];
    *memory = (struct role_memory){MAX(memory->resident, usage.ru_maxrss * 1024),
                                   atomic_load(&slot->heap)};
    if (slot->memory_size >= HUGE_PAGE)
        (void)segment_discard(slot->memory, slot->memory_size); /* it only saves memory */
    slot->memory_size = 0;
    return true;
}

static void reap(struct supervisor *supervisor, int role)
{
    collect(supervisor, role, 0);
}

/* Sleeps until a role calls or dies, or for a tick at most. */
static void wait_for_roles(struct supervisor *supervisor, int64_t most)
{
    int signal = sigtimedwait(&processes_of(supervisor)->signals, NULL,
                              &(struct timespec){0, MAX(0, MIN(most, TICK))});
    if (signal < 0 && errno != EAGAIN && errno != EINTR)
        launch_fail_errno(supervisor->live, errno, "cannot wait for the roles");
    struct error alarm;
    if (signal < 0 && most >= TICK && supervisor_watch(supervisor, TICK, &alarm) < 0)
        launch_fail(supervisor->live, "%s", alarm.text);
    /* The supervisor of a second job may have taken the signal, hence the look at each tick. */
    int roles = cluster_roles(&supervisor->live->spec->job.cluster);
    for (int role = 0; signal != SIGUSR1 && role < roles; role++)
        if (supervisor->processes[role].running &&
            !atomic_load(&supervisor->sim->roles[role].exited) &&
            collect(supervisor, role, WNOHANG))
            supervisor_forget(supervisor, role);
}

static void wake(struct sim_launch *sim, int task)
{
    if (task != sim->schedule.supervisor)
        doorbell_ring(&sim->tasks[task].bell);
    else if (kill(sim->schedule.supervisor_pid, SIGUSR1) < 0)
        die("cannot signal the harness: %s", strerror(errno));
}

static void await_turn(struct sim_task *self)
{
    struct doorbell *bell = &sim_task_slot(self)->bell;
    for (;;) {
        uint32_t seen = atomic_load(&bell->rings);
        if (atomic_load(&self->sim->schedule.turn) == self->id)
            return;
        doorbell_wait(bell, seen, NEVER);
    }
}

static void hold_file(struct sim_task *self, int handle)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof handle)];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof handle), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &handle, sizeof handle);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int socket = processes_of(self->sim->supervisor)->sockets[0];
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, 0)) < 0)
        sim_task_abort(self, errno, "cannot hand the folder's lock to the harness");
}

static void *allocate(struct sim_task *self, size_t size)
{
    struct role_slot *slot = &self->sim->roles[self->caller.role];
    slot->memory_size = size;
    return slot->memory = segment_allocate(self->sim->state_segment, size);
}

static __attribute__((noreturn)) void exit_role(struct sim_task *self)
{
    if (!atomic_load(&self->sim->roles[self->caller.role].exited))
        _exit(3);
    if (__gcov_dump)
        __gcov_dump();
    scheduler_leave(self);
    _exit(0);
}

const struct executor process_executor = {
    .open = open_launch,
    .close = close_launch,
    .start = start,
    .kill = send_kill,
    .reap = reap,
    .wait = wait_for_roles,
    .wake = wake,
    .await_turn = await_turn,
    .hold_file = hold_file,
    .allocate = allocate,
    .exit = exit_role,
};
