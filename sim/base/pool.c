#include "sim/base/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

enum { POLL_MS = 100 };

struct worker_report {
    int status;
    struct error error;
    char note[POOL_NOTE_BYTES];
};

/* Mapped into the caller and all of its workers. */
struct pool_shared {
    _Atomic int64_t next_item, finished_items;
    atomic_bool stop;
    struct worker_report reports[];
};

struct pool_worker {
    struct pool *pool;
    struct worker_report *report;
    pid_t pid; /* 0 while it is idle */
    int pipe;  /* this process's end */
    void *last_result;
    const struct pool_job *job;
    bool cut_short;
};

static size_t shared_size(const struct pool *pool)
{
    return sizeof(struct pool_shared) + pool->size * sizeof(struct worker_report);
}

void pool_open(struct pool *pool, int size)
{
    *pool = (struct pool){xcalloc(size, sizeof *pool->workers), .size = size};
    pool->shared = mmap(NULL, shared_size(pool), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* If our parent ignored SIGCHLD, exit statuses would be lost. */
    if (pool->shared == MAP_FAILED || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        die("cannot prepare the workers: %s", strerror(errno));
    for (int i = 0; i < size; i++)
        pool->workers[i] = (struct pool_worker){pool, &pool->shared->reports[i]};
}

bool pool_is_busy(const struct pool *pool, int worker)
{
    return pool->workers[worker].pid != 0;
}

static void terminate_workers(const struct pool *pool)
{
    for (int i = 0; i < pool->size; i++)
        if (pool_is_busy(pool, i) && kill(pool->workers[i].pid, SIGTERM) < 0)
            die("cannot stop a worker: %s", strerror(errno));
}

void pool_close(struct pool *pool)
{
    struct pool_result unwanted;
    struct error ignored;
    for (; pool->busy > 0; (void)pool_poll(pool, &unwanted, &ignored))
        terminate_workers(pool);
    if (pool->shared && munmap(pool->shared, shared_size(pool)) < 0)
        die("cannot unmap shared memory: %s", strerror(errno));
    free(pool->workers);
    *pool = (struct pool){0};
}

int pool_start(struct pool *pool, int index,
               int (*run)(void *context, struct pool_worker *worker, struct error *error),
               void *context, struct error *error)
{
    struct pool_worker *worker = &pool->workers[index];
    int ends[2];
    if (fflush(NULL) != 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot start a worker: %s", strerror(errno));
    worker->report->status = STATUS_FAILED;
    error_format(&worker->report->error, "a worker exited before its work was done");
    pid_t parent = getpid(), pid = fork();
    int cause = errno;
    close(ends[pid == 0 ? 0 : 1]);
    worker->pipe = ends[pid == 0 ? 1 : 0];
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            worker->report->status = run(context, worker, &worker->report->error);
        _exit(0);
    }
    if (pid < 0) {
        close(worker->pipe);
        return fail(error, "cannot start a worker: %s", strerror(cause));
    }
    worker->pid = pid;
    pool->busy++;
    return 0;
}

/* In the pipe, a result is its size and then its bytes. */
void worker_send(struct pool_worker *worker, const void *data, size_t size)
{
    AUTO(buffer_free) struct buffer frame = {0};
    buffer_add(&frame, &size, sizeof size);
    buffer_add(&frame, data, size);
    for (size_t done = 0; done < frame.size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(worker->pipe, frame.data + done, frame.size - done));
        if (count < 0)
            die("cannot send a worker's result: %s", strerror(errno));
        done += count;
    }
}

/* Gives false if the pipe ends first. */
static bool receive_bytes(const struct pool_worker *worker, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(worker->pipe, (char *)data + done, size - done));
        if (count < 0)
            die("cannot read a worker's result: %s", strerror(errno));
        if (count == 0)
            return false;
        done += count;
    }
    return true;
}

static int reap(struct pool_worker *worker, struct error *error)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0)) < 0)
        die("cannot wait for a worker: %s", strerror(errno));
    close(worker->pipe);
    free(worker->last_result);
    worker->last_result = NULL;
    worker->pid = 0;
    worker->pool->busy--;
    if (WIFSIGNALED(status))
        return fail(error, "a worker died: %s", strsignal(WTERMSIG(status)));
    if (status != 0)
        return fail(error, "a worker exited with status %d", WEXITSTATUS(status));
    if (worker->report->status < 0)
        *error = worker->report->error;
    return worker->report->status;
}

int pool_poll(struct pool *pool, struct pool_result *result, struct error *error)
{
    /* The signal may have come to this process alone. */
    if (interrupted())
        terminate_workers(pool);
    struct pollfd *pipes = xcalloc(pool->size, sizeof *pipes);
    for (int i = 0; i < pool->size; i++)
        pipes[i] = (struct pollfd){pool_is_busy(pool, i) ? pool->workers[i].pipe : -1, POLLIN};
    if (poll(pipes, pool->size, POLL_MS) < 0 && errno != EINTR)
        die("cannot wait for the workers: %s", strerror(errno));
    *result = (struct pool_result){.worker = -1};
    for (int i = 0; i < pool->size; i++)
        if (pipes[i].revents)
            result->worker = i;
    free(pipes);
    if (result->worker < 0)
        return 0;
    struct pool_worker *worker = &pool->workers[result->worker];
    if (!receive_bytes(worker, &result->size, sizeof result->size))
        return reap(worker, error);
    worker->last_result = xrealloc(worker->last_result, result->size + 1, 1);
    if (!receive_bytes(worker, worker->last_result, result->size))
        return reap(worker, error);
    result->data = worker->last_result;
    return 0;
}

void worker_note(struct pool_worker *worker, char *text)
{
    snprintf(worker->report->note, sizeof worker->report->note, "%s", text);
    free(text);
}

bool worker_must_stop(struct pool_worker *worker)
{
    worker->cut_short |= interrupted() || atomic_load(&worker->pool->shared->stop) ||
                         monotonic_ns() >= worker->job->deadline;
    return worker->cut_short;
}

int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) < 0 ? 1 : CPU_COUNT(&cores);
}

bool pin_to_this_core(cpu_set_t *before)
{
    cpu_set_t one;
    int core = sched_getcpu();
    if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof *before, before) < 0)
        return false;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

/*
 * A run stays on the core that it starts on, so two workers that meet there would stay together
 * while another core idles. Unless the workers fill the cores evenly, the kernel chooses better.
 */
static void take_a_core(int index, int workers)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0 || workers % CPU_COUNT(&cores) != 0)
        return;
    int mine = index % CPU_COUNT(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && mine-- != 0)
            CPU_CLR(core, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) < 0)
        die("cannot choose a core: %s", strerror(errno));
}

static int run_items(void *context, struct pool_worker *worker, struct error *error)
{
    const struct pool_job *job = worker->job = context;
    struct pool_shared *shared = worker->pool->shared;
    take_a_core((int)(worker - worker->pool->workers), worker->pool->size);
    int status = 0;
    for (int64_t item; status >= 0 && !worker_must_stop(worker) &&
                       (item = atomic_fetch_add(&shared->next_item, 1)) < job->items;) {
        status = job->run(job->context, item, worker, error);
        atomic_fetch_add(&shared->finished_items, status >= 0 && !worker->cut_short);
    }
    if (job->finish)
        job->finish(job->context, worker);
    worker->report->status = status < 0 && !interrupted() ? STATUS_FAILED : 0;
    exit(0); /* the exit handlers remove the scratch folder of its runs */
}

int pool_run(const struct pool_job *job, struct pool_job_end *end, struct error *error)
{
    *end = (struct pool_job_end){0};
    struct pool pool;
    pool_open(&pool, (int)MAX(1, MIN(job->workers, job->items)));
    int status = 0;
    for (int i = 0; status == 0 && i < pool.size; i++)
        status = pool_start(&pool, i, run_items, (void *)job, error);
    while (pool.busy > 0) {
        atomic_store(&pool.shared->stop, status < 0);
        struct pool_result result;
        struct error cause;
        if (pool_poll(&pool, &result, &cause) < 0 && status == 0) {
            status = fail(error, "%s", cause.text);
            const char *note = pool.workers[result.worker].report->note;
            end->note = *note ? xstrdup(note) : NULL;
        }
        if (result.data)
            job->receive(job->context, &result, atomic_load(&pool.shared->finished_items));
    }
    end->finished = atomic_load(&pool.shared->finished_items);
    pool_close(&pool);
    return status;
}
