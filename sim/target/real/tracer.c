#include "sim/target/real/tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/target/real/preload_tracing.h"

/* Helpers such as Python's resource tracker leave just after the command does. */
#define LINGER_NS (2 * SECOND)
#define POLL_NS (100 * MILLISECOND)
enum { STOPS_BETWEEN_DRAINS = 64, SYSCALL_STOP = SIGTRAP | 0x80 };
enum { OWN_CHILDREN = __WALL | __WNOTHREAD };

struct thread {
    struct call call;
    void *note;
    bool followed;
};

/* A thread that stands still until a later step lets it go on. */
struct stopped_thread {
    pid_t id;
    bool at_call; /* which is yet to be offered to the hooks */
    int signal_number;
    int64_t until;
};

struct tracer {
    const struct tracer_hooks *hooks;
    const struct guard *guard;
    scmp_filter_ctx filter;
    VEC(struct process_tree) trees;
    VEC(struct thread) threads;
    VEC(struct stopped_thread) stopped;
    stub_processes stubs;
    pid_t alone;            /* no call is offered until this thread returns from its own */
    struct thread *offered; /* whose call a hook is looking at */
    int current_tree;
    int64_t wait_until, starved_before;
    unsigned turn;
    int child_signals;
    sigset_t mask_before;
    bool failed;
    struct error *error;
};

static struct process_tree *tree_of(const struct tracer *tracer, const struct thread *thread)
{
    return &tracer->trees.items[thread->call.tree];
}

/* A traced id cannot be reused before we reap it, so these signals reach nobody else. */
static void end_trees(struct tracer *tracer, int tree)
{
    for (int i = 0; i < (int)tracer->trees.count; i++)
        tracer->trees.items[i].ending |= tree == EVERY_TREE || tree == i;
    VEC_EACH (thread, &tracer->threads)
        if (tree_of(tracer, thread)->ending)
            kill(thread->call.thread, SIGKILL);
}

static void give_up(struct tracer *tracer, const struct error *cause)
{
    if (!tracer->failed)
        *tracer->error = *cause;
    tracer->failed = true;
    end_trees(tracer, EVERY_TREE);
}

static void give_up_on(struct tracer *tracer, const char *action)
{
    struct error cause;
    error_errno(&cause, errno, "cannot %s", action);
    give_up(tracer, &cause);
}

/* A thread can be killed at any moment, and waitpid then reports that next. */
static void request(struct tracer *tracer, int what, pid_t thread, int signal_number)
{
    if (tracee_request(what, thread, 0, signal_number) < 0 && errno != ESRCH)
        give_up_on(tracer, "stop or resume a traced thread");
}

static void resume(struct tracer *tracer, const struct thread *thread, int signal_number)
{
    request(tracer, thread->followed ? PTRACE_SYSCALL : PTRACE_CONT, thread->call.thread,
            signal_number);
}

static void drain(struct tracer *tracer, int tree, int stream)
{
    struct error cause;
    if (process_tree_drain(&tracer->trees.items[tree], tree, stream, tracer->hooks, &cause) < 0)
        give_up(tracer, &cause);
}

void tracer_printed(struct tracer *tracer, uint64_t sizes[STREAM_COUNT])
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        drain(tracer, tracer->current_tree, i);
        sizes[i] = tracer->trees.items[tracer->current_tree].streams[i].size;
    }
}

bool tracer_is_output(const struct tracer *tracer, const struct stat *info)
{
    const struct stream *streams = tracer->trees.items[tracer->current_tree].streams;
    return inode_key(info) == streams[STREAM_OUT].inode ||
           inode_key(info) == streams[STREAM_ERR].inode;
}

/* 0 unless the process is a stub. */
static pid_t fork_of(const struct tracer *tracer, pid_t process)
{
    VEC_EACH (each, &tracer->stubs)
        if (each->stub == process)
            return each->fork;
    return 0;
}

void tracer_processes(const struct tracer *tracer, int tree, process_ids *processes)
{
    /* tgkill(tid, tid, 0) succeeds only for a thread-group leader. */
    VEC_EACH (thread, &tracer->threads)
        if ((tree == EVERY_TREE || thread->call.tree == tree) &&
            !fork_of(tracer, thread->call.thread) &&
            tgkill(thread->call.thread, thread->call.thread, 0) == 0)
            VEC_PUSH(processes, thread->call.thread);
}

void tracer_shared_mappings(const struct tracer *tracer, shared_mappings *mappings)
{
    process_ids processes = {0};
    tracer_processes(tracer, EVERY_TREE, &processes);
    VEC_EACH (process, &processes)
        tracee_shared_mappings(*process, mappings);
    VEC_FREE(&processes);
}

static struct thread *find_thread(const struct tracer *tracer, pid_t id)
{
    VEC_EACH (thread, &tracer->threads)
        if (thread->call.thread == id)
            return thread;
    return NULL;
}

static void add_thread(struct tracer *tracer, pid_t id, int tree)
{
    VEC_PUSH(&tracer->threads, {.call = {.thread = id, .tree = tree}});
}

/*
 * A new thread may stop before its parent reports it, and is then still in its parent's session.
 * If nobody else is, its parent was killed while it forked, and it gets no tree.
 */
static struct thread *adopt(struct tracer *tracer, pid_t id)
{
    pid_t session = getsid(id);
    int tree = tracer->trees.count == 1 ? 0 : -1;
    for (size_t i = 0; i < tracer->trees.count; i++)
        tree = tracer->trees.items[i].session == session ? (int)i : tree;
    VEC_EACH (thread, &tracer->threads)
        if (tree < 0 && getsid(thread->call.thread) == session)
            tree = thread->call.tree;
    if (tree >= 0)
        add_thread(tracer, id, tree);
    return find_thread(tracer, id);
}

static bool read_call(struct tracer *tracer, pid_t id, struct __ptrace_syscall_info *info)
{
    *info = (struct __ptrace_syscall_info){0};
    if (tracee_request(PTRACE_GET_SYSCALL_INFO, id, sizeof *info, (uintptr_t)info) >= 0)
        return true;
    if (errno != ESRCH)
        give_up_on(tracer, "read a system call (that needs Linux 5.3)");
    return false;
}

static enum tracer_step offer_call(struct tracer *tracer, struct thread *thread,
                                   struct error *error)
{
    if (tracer->guard && guard_check(tracer->guard, &thread->call, error) < 0) {
        tree_of(tracer, thread)->end.hit_guard = true;
        return TRACER_FAIL;
    }
    tracer->offered = thread;
    tracer->current_tree = thread->call.tree;
    if (!tracer->hooks->enter)
        return TRACER_PASS;
    return tracer->hooks->enter(tracer->hooks->context, tracer, &thread->call, &thread->note,
                                error);
}

enum tracer_step tracer_wait(struct tracer *tracer, int stage, int64_t until_ns)
{
    tracer->offered->call.stage = stage;
    tracer->wait_until = until_ns;
    return TRACER_WAIT;
}

/* Returns whether the call has to wait. */
static bool enter_call(struct tracer *tracer, struct thread *thread)
{
    pid_t id = thread->call.thread;
    struct __ptrace_syscall_info info;
    if (!read_call(tracer, id, &info) || info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return false;
    memcpy(thread->call.args, info.seccomp.args, sizeof thread->call.args);
    thread->call.number = (int)info.seccomp.nr;
    pid_t forked = preload_attach_fork(tree_of(tracer, thread), &thread->call, tracer->filter);
    if (forked) {
        tree_of(tracer, thread)->end.was_forked = true;
        VEC_PUSH(&tracer->stubs, {id, forked});
        resume(tracer, thread, 0);
        add_thread(tracer, forked, thread->call.tree);
        return false;
    }
    struct error cause;
    enum tracer_step step = TRACER_PASS;
    if (info.arch != seccomp_arch_native())
        step = fail(&cause, "process %d is of another architecture, so it cannot be traced", id);
    else if (calls_decode(thread->call.number, &thread->call))
        step = offer_call(tracer, thread, &cause);
    if (step == TRACER_FAIL)
        give_up(tracer, &cause);
    if (step < TRACER_PASS)
        return step == TRACER_WAIT;
    thread->followed = step != TRACER_PASS;
    if (step == TRACER_FOLLOW_ALONE)
        tracer->alone = id;
    resume(tracer, thread, 0);
    return false;
}

static void leave_call(struct tracer *tracer, struct thread *thread, int64_t result)
{
    struct error cause;
    tracer->current_tree = thread->call.tree;
    if (thread->followed && tracer->hooks->leave(tracer->hooks->context, tracer, &thread->call,
                                                 thread->note, result, &cause) < 0)
        give_up(tracer, &cause);
    thread->followed = false;
    if (tracer->alone == thread->call.thread)
        tracer->alone = 0;
}

static void forget(struct tracer *tracer, pid_t id)
{
    struct thread *thread = find_thread(tracer, id);
    if (!thread)
        return;
    leave_call(tracer, thread, TRACER_NO_RESULT);
    VEC_REMOVE(&tracer->threads, thread - tracer->threads.items);
    for (size_t i = tracer->stopped.count; i > 0; i--)
        if (tracer->stopped.items[i - 1].id == id)
            VEC_REMOVE(&tracer->stopped, i - 1);
}

static void handle_event(struct tracer *tracer, pid_t id, int tree, int event)
{
    unsigned long other = 0;
    siginfo_t unused;
    if (tracee_request(PTRACE_GETEVENTMSG, id, 0, (uintptr_t)&other) < 0)
        return;
    if (event == PTRACE_EVENT_EXEC)
        preload_enter_python(&tracer->trees.items[tree], id);
    if (event == PTRACE_EVENT_EXEC && (pid_t)other != id) {
        /* A thread that execs takes over its leader's id, and neither reports an exit. */
        forget(tracer, (pid_t)other);
        forget(tracer, id);
        add_thread(tracer, id, tree);
    } else if (event != PTRACE_EVENT_EXEC && !find_thread(tracer, (pid_t)other) &&
               waitid(P_PID, other, &unused, WEXITED | WNOHANG | WNOWAIT | OWN_CHILDREN) == 0) {
        /* The child has neither stopped yet nor been reaped, and keeps its tree running. */
        add_thread(tracer, (pid_t)other, tree);
    }
}

static void handle_stop(struct tracer *tracer, pid_t id, int signal_number, int event)
{
    struct thread *thread = find_thread(tracer, id) ?: adopt(tracer, id);
    struct stopped_thread stopped = {id, event == PTRACE_EVENT_SECCOMP};
    struct __ptrace_syscall_info info;
    if (!thread || tree_of(tracer, thread)->ending) {
        kill(id, SIGKILL);
        return;
    }
    if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP) {
        request(tracer, PTRACE_LISTEN, id, 0); /* stays stopped until its SIGCONT */
        return;
    }
    if (stopped.at_call)
        thread->call.stage = 0;
    else if (signal_number == SYSCALL_STOP && read_call(tracer, id, &info))
        leave_call(tracer, thread, info.exit.rval);
    else if (event && event != PTRACE_EVENT_STOP)
        handle_event(tracer, id, thread->call.tree, event);
    else if (!event && signal_number != SYSCALL_STOP && fork_of(tracer, id))
        kill(fork_of(tracer, id), signal_number);
    else if (!event && signal_number != SYSCALL_STOP)
        stopped.signal_number = signal_number;
    VEC_PUSH(&tracer->stopped, stopped);
}

/* Only SIGKILL ends a stub before its fork, and that was meant for the fork. */
static void forget_stub(struct tracer *tracer, pid_t ended)
{
    for (size_t i = tracer->stubs.count; i > 0; i--) {
        struct stub_process pair = tracer->stubs.items[i - 1];
        if (pair.stub == ended)
            kill(pair.fork, SIGKILL);
        if (pair.stub == ended || pair.fork == ended)
            VEC_REMOVE(&tracer->stubs, i - 1);
    }
}

static void handle_exit(struct tracer *tracer, pid_t id, int status)
{
    const struct thread *thread = find_thread(tracer, id);
    if (!thread)
        return;
    int number = thread->call.tree;
    struct process_tree *tree = tree_of(tracer, thread);
    struct error cause;
    forget(tracer, id);
    forget_stub(tracer, id);
    if (id == tree->first) {
        if (process_tree_note_exit(tree, status, &cause) < 0)
            give_up(tracer, &cause);
        tree->deadline_ns = tree->terminated ? NEVER : monotonic_ns() + LINGER_NS;
    }
    if (tracer_is_running(tracer, number))
        return;
    for (int i = 0; i < STREAM_COUNT; i++)
        drain(tracer, number, i);
    process_tree_close(tree);
    tree->ending = true;
}

/* Returns what waitpid does. */
static pid_t take_event(struct tracer *tracer, int flags)
{
    int status;
    pid_t id = TEMP_FAILURE_RETRY(waitpid(-1, &status, OWN_CHILDREN | flags));
    if (id > 0 && WIFSTOPPED(status))
        handle_stop(tracer, id, WSTOPSIG(status), status >> 16);
    else if (id > 0)
        handle_exit(tracer, id, status);
    return id;
}

/* Lets go on whoever may. Returns when to do so again; 0 if a hook has just made a call wait. */
static int64_t release(struct tracer *tracer)
{
    int64_t now = monotonic_ns(), next = NEVER;
    for (size_t i = 0; i < tracer->stopped.count;) {
        struct stopped_thread *stopped = &tracer->stopped.items[i];
        struct thread *thread = find_thread(tracer, stopped->id);
        const struct process_tree *tree = tree_of(tracer, thread);
        int64_t until = MAX(stopped->until, tree->paused_until);
        if (until > now || tree->ending || (stopped->at_call && tracer->alone)) {
            next = until > now ? MIN(next, until) : next;
            i++;
            continue;
        }
        if (!stopped->at_call) {
            resume(tracer, thread, stopped->signal_number);
        } else if (enter_call(tracer, thread)) {
            stopped->until = tracer->wait_until;
            return 0;
        }
        VEC_REMOVE(&tracer->stopped, i);
    }
    return next;
}

static void poll_events(struct tracer *tracer, int64_t timeout_ns)
{
    size_t pipes = tracer->trees.count * STREAM_COUNT;
    struct pollfd *fds = xcalloc(pipes + 1, sizeof *fds);
    for (size_t i = 0; i < pipes; i++)
        fds[i] = (struct pollfd){
            tracer->trees.items[i / STREAM_COUNT].streams[i % STREAM_COUNT].pipe[0], POLLIN, 0};
    fds[pipes] = (struct pollfd){tracer->child_signals, POLLIN, 0};
    if (ppoll(fds, pipes + 1, &(struct timespec){0, timeout_ns}, NULL) < 0 && errno != EINTR)
        give_up_on(tracer, "wait for the command");
    for (size_t i = 0; i < pipes; i++)
        if (fds[i].revents)
            drain(tracer, (int)(i / STREAM_COUNT), (int)(i % STREAM_COUNT));
    struct signalfd_siginfo unused;
    if (fds[pipes].revents && read(tracer->child_signals, &unused, sizeof unused) < 0 &&
        errno != EAGAIN)
        give_up_on(tracer, "wait for the command");
    free(fds);
}

int64_t tracer_load_allowance(const struct tracer *tracer, int64_t limit_ns)
{
    int64_t longest = 0;
    VEC_EACH (thread, &tracer->threads) {
        int64_t starved = thread_time_starved(thread->call.thread);
        longest = MAX(longest, starved);
    }
    longest += thread_time_starved(gettid()) - tracer->starved_before;
    return MIN(longest, 4 * limit_ns);
}

static bool is_overdue(const struct tracer *tracer, struct process_tree *tree, int64_t now)
{
    if (now > tree->deadline_ns && tree->first && tree->default_limit_ns)
        tree->deadline_ns = tree->started_ns + tree->default_limit_ns +
                            tracer_load_allowance(tracer, tree->default_limit_ns);
    return now > tree->deadline_ns;
}

int tracer_step(struct tracer *tracer, int64_t deadline_ns)
{
    int64_t next = release(tracer);
    bool is_idle = next > 0 && take_event(tracer, WNOHANG) <= 0;
    int64_t now = monotonic_ns();
    if (is_idle || ++tracer->turn % STOPS_BETWEEN_DRAINS == 0)
        poll_events(tracer, is_idle ? MAX(0, MIN(MIN(next, deadline_ns) - now, POLL_NS)) : 0);
    if (interrupted() && !tracer->failed)
        give_up(tracer, &(struct error){"interrupted"});
    VEC_EACH (tree, &tracer->trees)
        if (!tree->ending && is_overdue(tracer, tree, now)) {
            *(tree->first ? &tree->end.timed_out : &tree->end.left_processes) = true;
            end_trees(tracer, (int)(tree - tracer->trees.items));
        }
    return tracer->failed ? -1 : 0;
}

/* A signal within a call that changes a folder would leave it unknown whether the call did. */
static void finish_lone_call(struct tracer *tracer)
{
    while (tracer->alone && take_event(tracer, 0) > 0)
        ;
}

void tracer_kill(struct tracer *tracer, int tree)
{
    finish_lone_call(tracer);
    end_trees(tracer, tree);
    while (tracer_is_running(tracer, tree) && take_event(tracer, 0) > 0)
        ;
}

void tracer_terminate(struct tracer *tracer, int tree)
{
    finish_lone_call(tracer);
    tracer->trees.items[tree].terminated = true;
    tracer->trees.items[tree].deadline_ns = NEVER;
    process_ids processes = {0};
    tracer_processes(tracer, tree, &processes);
    processes_terminate(&processes, &tracer->stubs);
    VEC_FREE(&processes);
}

void tracer_pause(struct tracer *tracer, int tree, int64_t until_ns)
{
    finish_lone_call(tracer);
    tracer->trees.items[tree].paused_until = until_ns;
    VEC_EACH (thread, &tracer->threads) {
        bool runs = thread->call.tree == tree;
        VEC_EACH (stopped, &tracer->stopped)
            runs &= stopped->id != thread->call.thread;
        if (runs)
            request(tracer, PTRACE_INTERRUPT, thread->call.thread, 0);
    }
}

bool tracer_is_running(const struct tracer *tracer, int tree)
{
    VEC_EACH (thread, &tracer->threads)
        if (tree == EVERY_TREE || thread->call.tree == tree)
            return true;
    return false;
}

const struct traced_end *tracer_end(const struct tracer *tracer, int tree)
{
    return &tracer->trees.items[tree].end;
}

int tracer_start(struct tracer *tracer, const struct traced_command *command)
{
    int number = (int)tracer->trees.count;
    struct process_tree *tree = VEC_ADD(&tracer->trees);
    struct error cause;
    int status = process_tree_start(tree, command, tracer->filter, &cause);
    if (tree->first)
        add_thread(tracer, tree->first, number);
    if (status < 0)
        give_up(tracer, &cause);
    return number;
}

struct tracer *tracer_open(const struct tracer_hooks *hooks, const struct guard *guard,
                           struct error *error)
{
    struct tracer tracer = {hooks, guard, calls_filter(hooks->sets, error), .error = error};
    if (!tracer.filter)
        return NULL;
    tracer.starved_before = thread_time_starved(gettid());
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    tracer.child_signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (tracer.child_signals < 0) {
        error_errno(error, errno, "cannot watch for the command's signals");
        seccomp_release(tracer.filter);
        return NULL;
    }
    sigprocmask(SIG_BLOCK, &children, &tracer.mask_before);
    return xmemdup(&tracer, sizeof tracer);
}

int tracer_close(struct tracer *tracer)
{
    tracer_kill(tracer, EVERY_TREE);
    /* A child whose parent was killed while it forked is known to the kernel alone. */
    while (take_event(tracer, 0) > 0)
        ;
    int status = tracer->failed ? -1 : 0;
    sigprocmask(SIG_SETMASK, &tracer->mask_before, NULL);
    close(tracer->child_signals);
    VEC_EACH (tree, &tracer->trees)
        process_tree_close(tree);
    seccomp_release(tracer->filter);
    VEC_FREE(&tracer->trees);
    VEC_FREE(&tracer->threads);
    VEC_FREE(&tracer->stopped);
    VEC_FREE(&tracer->stubs);
    free(tracer);
    return status;
}
