#include "sim/plugin/server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/base/parse.h"
#include "sim/plugin/line.h"

/* A process closes its files a moment before its exit status can be read. */
#define EXIT_GRACE (500 * MILLISECOND)

void program_free(struct program *program)
{
    free(program->folder);
    strings_free(&program->argv);
}

/* An errno goes to `report` if the program cannot be started; else that is just closed. */
static _Noreturn void become(const struct program *program, int in, int out, int report,
                             pid_t broker)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 && setpgid(0, 0) == 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == broker &&
        dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        chdir(program->folder) == 0) {
        if (program->main) {
            closefrom(STDERR_FILENO + 1);
            _exit(program->main(program->argv.items[0]));
        }
        char **argv = xcalloc(program->argv.count + 1, sizeof *argv);
        memcpy(argv, program->argv.items, program->argv.count * sizeof *argv);
        execvp(argv[0], argv);
    }
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) < 0 ? 126 : 127);
}

static int start(struct server *server, struct error *error)
{
    int in[2], out[2], report[2];
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 || pipe2(report, O_CLOEXEC) < 0 ||
        fcntl(in[1], F_SETFL, O_NONBLOCK) < 0 || fcntl(out[0], F_SETFL, O_NONBLOCK) < 0)
        die("cannot make a pipe for a plug-in: %s", strerror(errno));
    pid_t broker = getpid(), pid = fork();
    if (pid < 0)
        die("cannot start a plug-in: %s", strerror(errno));
    if (pid == 0)
        become(server->program, in[0], out[1], report[1], broker);
    close(in[0]);
    close(out[1]);
    close(report[1]);
    server->pid = pid;
    server->in = in[1];
    server->out = out[0];
    int cause = 0;
    ssize_t got = read(report[0], &cause, sizeof cause);
    close(report[0]);
    if (got <= 0)
        return 0;
    server_stop(server, 0);
    return fail_errno(error, cause, "cannot start %s in %s", server->program->argv.items[0],
                      server->program->folder);
}

/* The broker is a subreaper, so whatever left the plug-in's process group is now its child. */
static void kill_orphans(void)
{
    AUTO_FREE char *path = xasprintf("/proc/self/task/%d/children", getpid());
    for (bool found = true; found;) {
        AUTO(buffer_free) struct buffer pids = {0};
        struct error ignored; /* without /proc, killing the group is all that can be done */
        found = false;
        fs_read(path, MAX_LINE_BYTES, &pids, &ignored);
        char *rest = (char *)buffer_text(&pids);
        for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;)
            /* The first wait proves that it is our child, whichever namespace /proc shows. */
            found |= waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                     kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid;
    }
}

/* Leaves it unreaped, so that its id still names its group and nothing else. */
static bool await_exit(pid_t pid, int64_t grace)
{
    sigset_t child; /* which the broker keeps blocked */
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (int64_t deadline = monotonic_ns() + grace;;) {
        siginfo_t info = {0};
        if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid)
            return true;
        int64_t left = deadline - monotonic_ns();
        if (left <= 0)
            return false;
        sigtimedwait(&child, NULL, &(struct timespec){left / SECOND, left % SECOND});
    }
}

int server_stop(struct server *server, int64_t grace)
{
    if (!server->pid)
        return -1;
    close(server->in);
    bool by_itself = await_exit(server->pid, grace);
    int status = -1;
    kill(-server->pid, SIGKILL);
    if (kill(server->pid, SIGKILL) == 0)
        waitpid(server->pid, &status, 0);
    kill_orphans();
    close(server->out);
    server->pid = 0;
    return by_itself ? status : -1;
}

static void explain_end(struct server *server, struct error *error)
{
    int status = server_stop(server, EXIT_GRACE);
    if (status == -1)
        error_format(error, "it closed its input or output without answering");
    else if (WIFSIGNALED(status))
        error_format(error, "it crashed with signal %d (%s)", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
    else
        error_format(error, "it exited with status %d without answering", WEXITSTATUS(status));
}

static void give_up(struct server *server, int64_t timeout, struct error *error)
{
    struct short_text limit = format_duration(timeout);
    error_format(error,
                 "it gave no answer within %s and was stopped: it spins, does not flush a whole "
                 "line, or needs more time (raise watchdog, or import_timeout for an import)",
                 limit.text);
    error_format(&server->verdict, "it was stopped earlier, when it gave no answer within %s",
                 limit.text);
    server->gave_up = true;
}

/* The start of its first line, safe to print. */
static const char *excerpt(struct buffer *output)
{
    if (!output->data)
        return "";
    char *start = output->data + strspn(output->data, " \t\r\n"), *end = start;
    for (; *end && *end != '\n' && *end != '\r' && end < start + 200; end++)
        *end = (unsigned char)*end < ' ' ? ' ' : *end;
    *end = '\0';
    return start;
}

static json_t *parse_answer(struct buffer *output, struct error *error)
{
    json_error_t problem;
    json_auto_t *answer = json_loadb(output->data, output->size, JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(answer))
        return json_incref(answer);
    return fail_null(
        error,
        "its output is not one JSON object on one line (%s): %s; anything else that it "
        "prints belongs on standard error",
        answer ? "a list" : problem.text, excerpt(output));
}

static json_t *converse(struct server *server, const char *question, int64_t timeout,
                        struct buffer *output, struct error *error)
{
    if (line_read(server->out, output, (struct patience){0, -1}) == LINE_OK) {
        return fail_null(error, "it printed a line that answers no question: %s", excerpt(output));
    }
    struct patience patience = {monotonic_ns() + timeout, server->harness};
    enum line_status status = line_write(server->in, question, patience);
    if (status == LINE_OK)
        status = line_read(server->out, output, patience);
    if (status == LINE_OK)
        return parse_answer(output, error);
    if (status == LINE_CLOSED)
        explain_end(server, error);
    else if (status == LINE_LATE)
        give_up(server, timeout, error);
    else if (status == LINE_TOO_LONG)
        error_format(error, "its answer passes the limit of %d MiB", MAX_LINE_BYTES >> 20);
    else
        error_format(error, "it was interrupted");
    return NULL;
}

json_t *server_ask(struct server *server, const char *question, int64_t timeout,
                   struct error *error)
{
    if (server->gave_up) {
        *error = server->verdict;
        return NULL;
    }
    if (!server->pid && start(server, error) < 0)
        return NULL;
    if (!*question)
        return json_object();
    AUTO(buffer_free) struct buffer output = {0};
    json_t *answer = converse(server, question, timeout, &output, error);
    if (!answer)
        server_stop(server, 0);
    return answer;
}
