#include "sim/target/real/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "runtime/base/clock.h"

/* What the child reports if it cannot execute the command. */
struct exec_failure {
    int exec_errno; /* or 0 if it did not get that far, as `error` then says */
    struct error error;
};

static int set_up(const struct process_tree *tree, const struct traced_command *command,
                  struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /*
     * Its own session keeps a script's `kill 0` away from us. Unbuffered, Python prints that a
     * save is done when it is, and not at exit.
     */
    if (null < 0 || setsid() < 0 || signal(SIGTERM, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(tree->streams[STREAM_OUT].pipe[1], STDOUT_FILENO) < 0 ||
        dup2(tree->streams[STREAM_ERR].pipe[1], STDERR_FILENO) < 0 ||
        setenv("TMPDIR", command->tmpdir, 1) < 0 || setenv("PYTHONUNBUFFERED", "1", 1) < 0)
        return fail_errno(error, errno, "cannot set up the command's process");
    return command->prepare ? command->prepare(command->context, error) : 0;
}

static _Noreturn void exec_command(const struct process_tree *tree,
                                   const struct traced_command *command, scmp_filter_ctx filter,
                                   const int go[2], int failures)
{
    char byte;
    close(go[1]);
    if (read(go[0], &byte, 1) != 1)
        _exit(127);
    struct exec_failure failure = {0};
    if (set_up(tree, command, &failure.error) == 0) {
        int refused = -seccomp_load(filter);
        if (refused) {
            error_errno(&failure.error, refused, "cannot load a seccomp filter");
        } else {
            execvp(command->argv[0], command->argv);
            failure.exec_errno = errno;
        }
    }
    _exit(write(failures, &failure, sizeof failure) < 0 ? 126 : 127);
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static int open_stream(struct stream *stream, const char *path)
{
    struct stat info;
    stream->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (stream->file < 0 || pipe2(stream->pipe, O_CLOEXEC) < 0 ||
        fcntl(stream->pipe[0], F_SETFL, O_NONBLOCK) < 0 || fstat(stream->pipe[0], &info) < 0)
        return -1;
    stream->inode = inode_key(&info);
    return 0;
}

int process_tree_start(struct process_tree *tree, const struct traced_command *command,
                       scmp_filter_ctx filter, struct error *error)
{
    *tree = (struct process_tree){.streams = {{{-1, -1}, -1}, {{-1, -1}, -1}},
                                  .failures = -1,
                                  .started_ns = monotonic_ns(),
                                  .preload = command->preload,
                                  .start = command->start,
                                  .order = command->order};
    tree->deadline_ns = command->limit_ns == NEVER ? NEVER : tree->started_ns + command->limit_ns;
    tree->default_limit_ns = command->limit_is_default ? command->limit_ns : 0;
    for (int i = 0; i < STREAM_COUNT; i++)
        if (open_stream(&tree->streams[i], command->output_paths[i]) < 0)
            return fail_errno(error, errno, "cannot capture the command's output");

    int go[2] = {-1, -1}, failures[2] = {-1, -1}, status = 0;
    pid_t child =
        pipe2(go, O_CLOEXEC) < 0 || pipe2(failures, O_CLOEXEC | O_NONBLOCK) < 0 ? -1 : fork();
    if (child == 0)
        exec_command(tree, command, filter, go, failures[1]);
    if (child < 0)
        status = fail_errno(error, errno, "cannot start the command");
    else if (tracee_request(PTRACE_SEIZE, child, 0, TRACE_OPTIONS) < 0 || write(go[1], "", 1) != 1)
        status = fail_errno(
            error, errno, "cannot trace the command (ptrace is forbidden here, or already in use)");
    tree->session = tree->first = child < 0 ? 0 : child;
    tree->failures = failures[0];
    close_once(&failures[1]);
    close_once(&go[0]);
    close_once(&go[1]);
    return status;
}

int process_tree_note_exit(struct process_tree *tree, int status, struct error *error)
{
    tree->first = 0;
    tree->end.status = status;
    tree->end.duration_ns = monotonic_ns() - tree->started_ns;
    struct exec_failure failure;
    if (read(tree->failures, &failure, sizeof failure) != sizeof failure)
        return 0;
    tree->end.exec_errno = failure.exec_errno;
    if (failure.exec_errno)
        return 0;
    *error = failure.error;
    return -1;
}

int process_tree_drain(struct process_tree *tree, int number, int stream,
                       const struct tracer_hooks *hooks, struct error *error)
{
    struct stream *own = &tree->streams[stream];
    char chunk[65536]; /* all that a pipe holds, unless its writer enlarged it */
    ssize_t got = sizeof chunk;
    for (int round = 0; round < 16 && got == sizeof chunk && own->pipe[0] >= 0; round++) {
        got = read(own->pipe[0], chunk, sizeof chunk);
        if (got <= 0)
            break;
        errno = ENOSPC;
        if (write(own->file, chunk, got) != got)
            return fail_errno(error, errno, "cannot store the command's output");
        own->size += got;
        if (hooks->printed && hooks->printed(hooks->context, number, stream, chunk, got, error) < 0)
            return -1;
    }
    return 0;
}

void process_tree_close(struct process_tree *tree)
{
    close_once(&tree->failures);
    for (int i = 0; i < STREAM_COUNT; i++) {
        close_once(&tree->streams[i].pipe[0]);
        close_once(&tree->streams[i].pipe[1]);
        close_once(&tree->streams[i].file);
        tree->streams[i].inode = 0;
    }
}
