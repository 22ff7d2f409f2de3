#include "sim/plugin/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/plugin/line.h"

/* For a plug-in to finish, once its input has ended: it may have a coverage file to write. */
#define STOP_GRACE (500 * MILLISECOND)

enum { SHARED_SOCKET = STDERR_FILENO + 1 };

/* One message on the shared socket: a timeout, and the socket for the question and its answer. */
struct pending_question {
    int64_t timeout;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void ticket_init(struct pending_question *ticket)
{
    *ticket = (struct pending_question){.body = {&ticket->timeout, sizeof ticket->timeout}};
    ticket->message = (struct msghdr){.msg_iov = &ticket->body,
                                      .msg_iovlen = 1,
                                      .msg_control = ticket->control,
                                      .msg_controllen = sizeof ticket->control};
}

static int send_ticket(int shared, int channel, int64_t timeout)
{
    struct pending_question ticket;
    ticket_init(&ticket);
    ticket.timeout = timeout;
    struct cmsghdr *header = (struct cmsghdr *)ticket.control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof channel), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &channel, sizeof channel);
    return TEMP_FAILURE_RETRY(sendmsg(shared, &ticket.message, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

/* The caller's channel, or -1 when there will be no more. */
static int receive_ticket(int64_t *timeout)
{
    struct pending_question ticket;
    ticket_init(&ticket);
    int channel = -1;
    if (recvmsg(SHARED_SOCKET, &ticket.message, MSG_CMSG_CLOEXEC) > 0 &&
        CMSG_FIRSTHDR(&ticket.message))
        memcpy(&channel, CMSG_DATA((struct cmsghdr *)ticket.control), sizeof channel);
    *timeout = ticket.timeout;
    return channel;
}

static void serve_caller(struct server *server, int channel, int64_t timeout)
{
    AUTO(buffer_free) struct buffer question = {0};
    struct patience patience = {monotonic_ns() + timeout, SHARED_SOCKET};
    if (line_read(channel, &question, patience) == LINE_OK) {
        question.data[question.size - 1] = '\0';
        struct error error;
        json_auto_t *answer =
            server_ask(server, strcmp(question.data, "null") ? question.data : "", timeout, &error);
        if (!answer)
            answer = json_pack("{so}", "error", json_text(error.text));
        AUTO_FREE char *text = json_dumps(answer, 0);
        patience.deadline = monotonic_ns() + timeout;
        if (text)
            line_write(channel, text, patience); /* which fails if the caller has died */
    }
}

/* The exit handlers that a fork inherits would tidy up after a harness that is still running. */
static void skip_exit_handlers(int status, void *unused)
{
    (void)unused;
    fflush(NULL);
    _exit(status);
}

/* In a session of its own, so that a signal to the harness's group leaves it to clean up. */
static int detach(int socket)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    interrupt_catch();
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &child, NULL) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || dup2(socket, SHARED_SOCKET) < 0 ||
        fcntl(SHARED_SOCKET, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    closefrom(SHARED_SOCKET + 1);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    return nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ? -1
                                                                                              : 0;
}

static _Noreturn void run_broker(int socket, const struct program *program)
{
    if (on_exit(skip_exit_handlers, NULL) != 0 || detach(socket) < 0)
        die("cannot set up a plug-in's broker: %s", strerror(errno));
    struct server server = {program, SHARED_SOCKET};
    int64_t timeout;
    for (int channel; !interrupted() && (channel = receive_ticket(&timeout)) >= 0; close(channel))
        serve_caller(&server, channel, timeout);
    server_stop(&server, STOP_GRACE);
    _exit(0);
}

int broker_start(struct broker *broker, const struct program *program, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, errno, "cannot make a socket");
    fflush(NULL); /* or a library that calls exit() would print our output again */
    *broker = (struct broker){ends[0], fork(), getpid()};
    if (broker->pid == 0) {
        close(ends[0]);
        run_broker(ends[1], program);
    }
    int status = broker->pid < 0 ? fail_errno(error, errno, "cannot start a process") : 0;
    close(ends[1]);
    if (status < 0)
        close(ends[0]);
    return status;
}

json_t *broker_ask(const struct broker *broker, const json_t *question, int64_t timeout,
                   struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        error_errno(error, errno, "cannot make a socket");
        return NULL;
    }
    bool sent = send_ticket(broker->socket, ends[1], timeout) == 0;
    close(ends[1]);

    /* The broker keeps the time, which starts only when this question's turn has come. */
    const struct patience patience = {NEVER, -1};
    AUTO_FREE char *text = json_dumps(question ? question : json_null(), JSON_ENCODE_ANY);
    AUTO(buffer_free) struct buffer line = {0};
    json_t *answer = NULL;
    if (sent && text && line_write(ends[0], text, patience) == LINE_OK &&
        line_read(ends[0], &line, patience) == LINE_OK)
        answer = json_loadb(line.data, line.size, 0, NULL);
    if (!answer)
        error_format(error, interrupted() ? "it was interrupted" : "the channel to it is broken");
    close(ends[0]);
    return answer;
}

void broker_stop(struct broker *broker)
{
    if (broker->owner != getpid())
        return;
    shutdown(broker->socket, SHUT_RDWR); /* unlike close, it acts for every process that has it */
    TEMP_FAILURE_RETRY(waitpid(broker->pid, NULL, 0));
    close(broker->socket);
}
