#include "sim/target/real/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"

/* Helpers such as Python's resource tracker leave just after the command does. */
#define LINGER_NS (2 * SECOND)
enum { POLL_MS = 100, STOPS_BETWEEN_DRAINS = 64, SYSCALL_STOP = SIGTRAP | 0x80 };

struct thread {
    struct call call;
    void *note;
    bool followed;
};

/* Output goes through a pipe: a script's `>/dev/stderr` would truncate a file. */
struct stream {
    int pipe[2], file;
    uint64_t size, inode;
};

struct tracer {
    const struct tracer_hooks *hooks;
    const struct guard *guard;
    VEC(struct thread) threads;
    VEC(pid_t) held; /* stopped at a call until `alone` returns from its own */
    pid_t first, alone;
    struct stream streams[STREAM_COUNT];
    int child_signals;
    int64_t started_ns, deadline_ns;
    bool ending, failed;
    struct traced_end *end;
    struct error *error;
};

/* What the child reports if it cannot execute the command. */
struct exec_failure {
    int filter_errno, exec_errno;
};

const char *stream_name(int stream)
{
    return stream == STREAM_OUT ? "stdout" : "stderr";
}

static long trace(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, thread, address, data);
}

/* A traced id cannot be reused before we reap it, so these signals reach nobody else. */
static void end_all(struct tracer *tracer)
{
    tracer->ending = true;
    VEC_EACH (thread, &tracer->threads)
        kill(thread->call.thread, SIGKILL);
}

static void give_up(struct tracer *tracer, const struct error *cause)
{
    if (!tracer->failed)
        *tracer->error = *cause;
    tracer->failed = true;
    end_all(tracer);
}

static void give_up_on(struct tracer *tracer, const char *action)
{
    struct error cause;
    error_errno(&cause, errno, "cannot %s", action);
    give_up(tracer, &cause);
}

/* A thread can be killed at any moment, and waitpid then reports that next. */
static void resume(struct tracer *tracer, int request, pid_t thread, int signal_number)
{
    if (trace(request, thread, 0, signal_number) < 0 && errno != ESRCH)
        give_up_on(tracer, "resume a traced thread");
}

static void drain(struct tracer *tracer, struct stream *stream)
{
    char chunk[65536]; /* all that a pipe holds, unless its writer enlarged it */
    ssize_t got = sizeof chunk;
    for (int round = 0; round < 16 && got == sizeof chunk; round++) {
        got = read(stream->pipe[0], chunk, sizeof chunk);
        errno = ENOSPC;
        if (got > 0 && write(stream->file, chunk, got) != got)
            give_up_on(tracer, "store the command's output");
        stream->size += got > 0 ? got : 0;
    }
}

void tracer_printed(struct tracer *tracer, uint64_t sizes[STREAM_COUNT])
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        drain(tracer, &tracer->streams[i]);
        sizes[i] = tracer->streams[i].size;
    }
}

bool tracer_is_output(const struct tracer *tracer, const struct stat *info)
{
    return inode_key(info) == tracer->streams[STREAM_OUT].inode ||
           inode_key(info) == tracer->streams[STREAM_ERR].inode;
}

void tracer_shared_mappings(const struct tracer *tracer, shared_mappings *mappings)
{
    /* Threads share their mappings. tgkill(tid, tid, 0) succeeds only for a thread-group leader. */
    VEC_EACH (thread, &tracer->threads)
        if (tgkill(thread->call.thread, thread->call.thread, 0) == 0)
            tracee_shared_mappings(thread->call.thread, mappings);
}

static struct thread *thread_of(struct tracer *tracer, pid_t id)
{
    VEC_EACH (thread, &tracer->threads)
        if (thread->call.thread == id)
            return thread;
    struct thread *thread = VEC_ADD(&tracer->threads);
    thread->call.thread = id;
    return thread;
}

static bool read_call(struct tracer *tracer, pid_t id, struct __ptrace_syscall_info *info)
{
    *info = (struct __ptrace_syscall_info){0};
    if (trace(PTRACE_GET_SYSCALL_INFO, id, sizeof *info, (uintptr_t)info) >= 0)
        return true;
    if (errno != ESRCH)
        give_up_on(tracer, "read a system call (that needs Linux 5.3)");
    return false;
}

static enum tracer_step offer_call(struct tracer *tracer, struct thread *thread,
                                   struct error *error)
{
    if (tracer->guard && guard_check(tracer->guard, &thread->call, error) < 0) {
        tracer->end->hit_guard = true;
        return TRACER_FAIL;
    }
    return tracer->hooks->enter(tracer->hooks->context, tracer, &thread->call, &thread->note,
                                error);
}

static void enter_call(struct tracer *tracer, struct thread *thread)
{
    pid_t id = thread->call.thread;
    struct __ptrace_syscall_info info;
    if (!read_call(tracer, id, &info) || info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return;
    memcpy(thread->call.args, info.seccomp.args, sizeof thread->call.args);
    struct error cause;
    enum tracer_step step = TRACER_PASS;
    if (info.arch != seccomp_arch_native())
        step = fail(&cause, "process %d is of another architecture, so it cannot be traced", id);
    else if (calls_decode((int)info.seccomp.nr, &thread->call))
        step = offer_call(tracer, thread, &cause);
    if (step == TRACER_FAIL) {
        give_up(tracer, &cause);
        return;
    }
    thread->followed = step != TRACER_PASS;
    if (step == TRACER_FOLLOW_ALONE)
        tracer->alone = id;
    resume(tracer, thread->followed ? PTRACE_SYSCALL : PTRACE_CONT, id, 0);
}

static void leave_call(struct tracer *tracer, struct thread *thread, int64_t result)
{
    struct error cause;
    if (thread->followed && tracer->hooks->leave(tracer->hooks->context, tracer, &thread->call,
                                                 thread->note, result, &cause) < 0)
        give_up(tracer, &cause);
    thread->followed = false;
    if (tracer->alone == thread->call.thread)
        tracer->alone = 0;
}

static void forget(struct tracer *tracer, pid_t id)
{
    struct thread *thread = thread_of(tracer, id);
    leave_call(tracer, thread, TRACER_NO_RESULT);
    VEC_REMOVE(&tracer->threads, thread - tracer->threads.items);
    for (size_t i = tracer->held.count; i > 0; i--)
        if (tracer->held.items[i - 1] == id)
            VEC_REMOVE(&tracer->held, i - 1);
}

/* A thread that execs takes over its leader's id, and neither reports an exit. */
static void after_exec(struct tracer *tracer, pid_t id)
{
    unsigned long former = 0;
    if (trace(PTRACE_GETEVENTMSG, id, 0, (uintptr_t)&former) == 0 && (pid_t)former != id) {
        forget(tracer, (pid_t)former);
        forget(tracer, id);
        thread_of(tracer, id);
    }
}

static void handle_stop(struct tracer *tracer, pid_t id, int signal_number, int event)
{
    struct thread *thread = thread_of(tracer, id);
    struct __ptrace_syscall_info info;
    if (tracer->ending) {
        kill(id, SIGKILL);
    } else if (event == PTRACE_EVENT_SECCOMP) {
        VEC_PUSH(&tracer->held, id);
    } else if (signal_number == SYSCALL_STOP) {
        if (read_call(tracer, id, &info))
            leave_call(tracer, thread, info.exit.rval);
        resume(tracer, PTRACE_CONT, id, 0);
    } else if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP) {
        resume(tracer, PTRACE_LISTEN, id, 0); /* stays stopped until its SIGCONT */
    } else {
        if (event == PTRACE_EVENT_EXEC)
            after_exec(tracer, id);
        resume(tracer, PTRACE_CONT, id, event ? 0 : signal_number);
    }
}

static void handle(struct tracer *tracer, pid_t id, int status)
{
    if (WIFSTOPPED(status)) {
        handle_stop(tracer, id, WSTOPSIG(status), status >> 16);
    } else {
        forget(tracer, id);
        if (id == tracer->first) {
            tracer->first = 0;
            tracer->end->status = status;
            tracer->end->duration_ns = monotonic_ns() - tracer->started_ns;
            tracer->deadline_ns = monotonic_ns() + LINGER_NS;
        }
    }
    while (tracer->held.count > 0 && !tracer->alone && !tracer->ending) {
        pid_t next = tracer->held.items[0];
        VEC_REMOVE(&tracer->held, 0);
        enter_call(tracer, thread_of(tracer, next));
    }
}

static void poll_events(struct tracer *tracer, int timeout_ms)
{
    struct pollfd fds[] = {{tracer->streams[STREAM_OUT].pipe[0], POLLIN, 0},
                           {tracer->streams[STREAM_ERR].pipe[0], POLLIN, 0},
                           {tracer->child_signals, POLLIN, 0}};
    if (poll(fds, COUNT_OF(fds), timeout_ms) < 0 && errno != EINTR)
        give_up_on(tracer, "wait for the command");
    for (int i = 0; i < STREAM_COUNT; i++)
        if (fds[i].revents)
            drain(tracer, &tracer->streams[i]);
    struct signalfd_siginfo unused;
    if (fds[STREAM_COUNT].revents && read(tracer->child_signals, &unused, sizeof unused) < 0 &&
        errno != EAGAIN)
        give_up_on(tracer, "wait for the command");
}

static void supervise(struct tracer *tracer)
{
    for (unsigned turn = 1;; turn++) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL | WNOHANG);
        if (id < 0)
            break;
        if (id > 0)
            handle(tracer, id, status);
        if (id == 0 || turn % STOPS_BETWEEN_DRAINS == 0)
            poll_events(tracer, id == 0 ? POLL_MS : 0);
        if (tracer->ending)
            continue;
        if (interrupted()) {
            give_up(tracer, &(struct error){"interrupted"});
        } else if (monotonic_ns() > tracer->deadline_ns) {
            *(tracer->first ? &tracer->end->timed_out : &tracer->end->left_processes) = true;
            end_all(tracer);
        }
    }
    poll_events(tracer, 0);
}

static _Noreturn void exec_command(const struct tracer *tracer,
                                   const struct traced_command *command, scmp_filter_ctx filter,
                                   const int go[2], int failures)
{
    char byte;
    close(go[1]);
    if (read(go[0], &byte, 1) != 1)
        _exit(127);
    sigset_t none;
    sigemptyset(&none);
    struct exec_failure failure = {0};
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /*
     * Its own session keeps a script's `kill 0` away from us. Unbuffered, Python prints that a
     * save is done when it is, and not at exit.
     */
    if (null >= 0 && setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        dup2(null, STDIN_FILENO) >= 0 &&
        dup2(tracer->streams[STREAM_OUT].pipe[1], STDOUT_FILENO) >= 0 &&
        dup2(tracer->streams[STREAM_ERR].pipe[1], STDERR_FILENO) >= 0 &&
        setenv("TMPDIR", command->tmpdir, 1) == 0 && setenv("PYTHONUNBUFFERED", "1", 1) == 0 &&
        (failure.filter_errno = -seccomp_load(filter)) == 0)
        execvp(command->argv[0], command->argv);
    failure.exec_errno = errno;
    _exit(write(failures, &failure, sizeof failure) < 0 ? 126 : 127);
}

static void close_pair(const int fds[2])
{
    for (int i = 0; i < 2; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static void launch(struct tracer *tracer, const struct traced_command *command,
                   scmp_filter_ctx filter)
{
    const uintptr_t options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
                              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                              PTRACE_O_TRACEEXEC;
    int go[2] = {-1, -1}, failures[2] = {-1, -1};
    tracer->started_ns = monotonic_ns();
    tracer->deadline_ns =
        command->limit_ns == NEVER ? NEVER : tracer->started_ns + command->limit_ns;
    if (pipe2(go, O_CLOEXEC) < 0 || pipe2(failures, O_CLOEXEC | O_NONBLOCK) < 0 ||
        (tracer->first = fork()) < 0) {
        give_up_on(tracer, "start the command");
    } else if (tracer->first == 0) {
        exec_command(tracer, command, filter, go, failures[1]);
    } else {
        thread_of(tracer, tracer->first);
        if (trace(PTRACE_SEIZE, tracer->first, 0, options) < 0 || write(go[1], "", 1) != 1)
            give_up_on(tracer, "trace the command (ptrace is forbidden here, or already in use)");
        supervise(tracer);
        struct exec_failure failure = {0};
        if (read(failures[0], &failure, sizeof failure) > 0 && (errno = failure.filter_errno))
            give_up_on(tracer, "load a seccomp filter");
        tracer->end->exec_errno = failure.exec_errno;
    }
    close_pair(go);
    close_pair(failures);
}

static int open_stream(struct stream *stream, const char *path)
{
    struct stat info;
    *stream = (struct stream){{-1, -1}, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (stream->file < 0 || pipe2(stream->pipe, O_CLOEXEC) < 0 ||
        fcntl(stream->pipe[0], F_SETFL, O_NONBLOCK) < 0 || fstat(stream->pipe[0], &info) < 0)
        return -1;
    stream->inode = inode_key(&info);
    return 0;
}

int tracer_run(const struct traced_command *command, const struct tracer_hooks *hooks,
               struct traced_end *end, struct error *error)
{
    *end = (struct traced_end){0};
    scmp_filter_ctx filter = calls_filter(hooks->sets, error);
    if (!filter)
        return -1;
    struct tracer tracer = {.hooks = hooks, .guard = command->guard, .end = end, .error = error};
    for (int i = 0; i < STREAM_COUNT; i++)
        if (open_stream(&tracer.streams[i], command->output_paths[i]) < 0)
            give_up_on(&tracer, "capture the command's output");
    sigset_t children, before;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, &before);
    tracer.child_signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (tracer.child_signals < 0)
        give_up_on(&tracer, "watch for the command's signals");
    if (!tracer.failed)
        launch(&tracer, command, filter);

    sigprocmask(SIG_SETMASK, &before, NULL);
    close_pair((int[]){tracer.child_signals, -1});
    for (int i = 0; i < STREAM_COUNT; i++) {
        close_pair(tracer.streams[i].pipe);
        close_pair((int[]){tracer.streams[i].file, -1});
    }
    seccomp_release(filter);
    VEC_FREE(&tracer.threads);
    VEC_FREE(&tracer.held);
    return tracer.failed ? -1 : 0;
}

bool traced_end_is_success(const struct traced_end *end)
{
    return !end->timed_out && end->status == 0;
}

char *traced_end_describe(const struct traced_end *end)
{
    if (end->exec_errno)
        return xasprintf("could not be started: %s", strerror(end->exec_errno));
    if (end->timed_out)
        return xasprintf("was still running after %s", format_duration(end->duration_ns).text);
    if (WIFSIGNALED(end->status))
        return xasprintf("was ended by signal %d (%s)", WTERMSIG(end->status),
                         strsignal(WTERMSIG(end->status)));
    return xasprintf("exited with status %d", WEXITSTATUS(end->status));
}
