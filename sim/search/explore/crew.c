#include "sim/search/explore/crew.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/buffer.h"
#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/search/explore/warm_up.h"

enum { READ_SIZE = 1 << 16, POLL_MS = 100 };

/* What outlives a hand that dies. */
struct testament {
    struct error error;
    char script[MAX_DOCUMENT_BYTES];
};

struct board {
    _Atomic int64_t next, finished;
    atomic_bool stop;
    struct testament testaments[];
};

struct hand {
    const struct crew_job *job;
    struct board *board;
    struct testament *testament;
    pid_t pid;
    int pipe; /* its own end */
    bool cut_short;
    struct buffer unread;
};

bool hand_must_stop(struct hand *hand)
{
    hand->cut_short |=
        interrupted() || atomic_load(&hand->board->stop) || monotonic_ns() >= hand->job->deadline;
    return hand->cut_short;
}

void hand_announce(struct hand *hand, const struct node *script)
{
    char *text = document_format(script);
    snprintf(hand->testament->script, sizeof hand->testament->script, "%s", text);
    free(text);
}

void hand_send(struct hand *hand, json_t *message)
{
    char *line = json_dumps(message, JSON_COMPACT);
    if (!line)
        die("cannot encode a result of the search");
    size_t size = strlen(line) + 1; /* the NUL ends the message */
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(hand->pipe, line + done, size - done));
        if (written < 0)
            die("cannot send a result of the search: %s", strerror(errno));
        done += written;
    }
    free(line);
    json_decref(message);
}

/*
 * A run stays on the core that it starts on, so two hands that meet there would stay together while
 * another core idles. With cores to spare, other searches may be using them, and the kernel knows
 * best.
 */
static void take_a_core(int index, int crew_size)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0 || crew_size % CPU_COUNT(&cores) != 0)
        return;
    int mine = index % CPU_COUNT(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && mine-- != 0)
            CPU_CLR(core, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) < 0)
        die("cannot choose a core: %s", strerror(errno));
}

static _Noreturn void labour(struct hand *hand, pid_t parent)
{
    const struct crew_job *job = hand->job;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    take_a_core((int)(hand->testament - hand->board->testaments), job->size);
    warm_up();
    for (int64_t item;
         !hand_must_stop(hand) && (item = atomic_fetch_add(&hand->board->next, 1)) < job->items;) {
        if (job->work(job->context, item, hand, &hand->testament->error) < 0)
            exit(!interrupted());
        atomic_fetch_add(&hand->board->finished, !hand->cut_short);
    }
    exit(0); /* its handlers remove the scratch folder */
}

static int hire(struct hand *hand, struct error *error)
{
    int ends[2];
    if (fflush(NULL) != 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot start a process of the search: %s", strerror(errno));
    pid_t parent = getpid();
    pid_t pid = fork();
    int cause = errno;
    close(ends[pid == 0 ? 0 : 1]);
    hand->pipe = ends[pid == 0 ? 1 : 0];
    if (pid == 0)
        labour(hand, parent);
    if (pid < 0) {
        close(hand->pipe);
        return fail(error, "cannot start a process of the search: %s", strerror(cause));
    }
    hand->pid = pid;
    return 0;
}

/* False once the hand has no more to say. */
static bool listen_to(struct hand *hand)
{
    char bytes[READ_SIZE];
    ssize_t count = TEMP_FAILURE_RETRY(read(hand->pipe, bytes, sizeof bytes));
    if (count < 0)
        die("cannot read a result of the search: %s", strerror(errno));
    for (const char *at = bytes; at < bytes + count;) {
        size_t length = strnlen(at, bytes + count - at);
        buffer_add(&hand->unread, at, length);
        at += length + 1;
        if (at > bytes + count)
            break;
        json_t *message = json_loads(buffer_text(&hand->unread), 0, NULL);
        if (!message)
            die("a result of the search is not JSON");
        hand->job->receive(hand->job->context, message, atomic_load(&hand->board->finished));
        json_decref(message);
        hand->unread.size = 0;
    }
    return count > 0;
}

static int dismiss(struct hand *hand, struct error *error)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(hand->pid, &status, 0)) < 0)
        die("cannot wait for a process of the search: %s", strerror(errno));
    hand->pid = 0;
    close(hand->pipe);
    buffer_free(&hand->unread);
    if (status == 0)
        return 0;
    if (*hand->testament->error.text && WIFEXITED(status) && WEXITSTATUS(status) == 1)
        return fail(error, "%s", hand->testament->error.text);
    if (WIFSIGNALED(status))
        return fail(error, "a process of the search died: %s", strsignal(WTERMSIG(status)));
    return fail(error, "a process of the search exited with status %d", WEXITSTATUS(status));
}

/* Fills `waits` by hand, and gives how many are at work. */
static int roll_call(const struct hand *hands, int size, struct pollfd *waits)
{
    int working = 0;
    for (int i = 0; i < size; i++) {
        waits[i] = (struct pollfd){hands[i].pid ? hands[i].pipe : -1, POLLIN};
        working += hands[i].pid != 0;
        /* The signal may have come to this process alone. */
        if (hands[i].pid && interrupted() && kill(hands[i].pid, SIGTERM) < 0)
            die("cannot stop a process of the search: %s", strerror(errno));
    }
    return working;
}

static int oversee(struct hand *hands, int size, int status, struct crew_end *end,
                   struct error *error)
{
    struct pollfd *waits = xcalloc(size, sizeof *waits);
    while (roll_call(hands, size, waits) > 0) {
        atomic_store(&hands->board->stop, status < 0);
        if (poll(waits, size, POLL_MS) < 0 && errno != EINTR)
            die("cannot wait for the search: %s", strerror(errno));
        for (int i = 0; i < size; i++) {
            struct error cause;
            if (!waits[i].revents || listen_to(&hands[i]) || dismiss(&hands[i], &cause) == 0 ||
                status < 0)
                continue;
            status = fail(error, "%s", cause.text);
            end->culprit = *hands[i].testament->script ? xstrdup(hands[i].testament->script) : NULL;
        }
    }
    free(waits);
    return status;
}

int crew_run(const struct crew_job *job, struct crew_end *end, struct error *error)
{
    *end = (struct crew_end){0};
    int size = (int)MAX(1, MIN(job->size, job->items));
    size_t bytes = sizeof(struct board) + size * sizeof(struct testament);
    struct board *board = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (board == MAP_FAILED || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return fail(error, "cannot prepare the search's processes: %s", strerror(errno));
    struct hand *hands = xcalloc(size, sizeof *hands);
    int status = 0;
    for (int i = 0; status == 0 && i < size; i++) {
        hands[i] = (struct hand){job, board, &board->testaments[i]};
        status = hire(&hands[i], error);
    }
    status = oversee(hands, size, status, end, error);
    end->finished = atomic_load(&board->finished);
    free(hands);
    if (munmap(board, bytes) < 0)
        die("cannot unmap shared memory: %s", strerror(errno));
    return status;
}
