/*
 * The process pool. A worker is a fork of the caller that runs one function and sends its results
 * back through a pipe. Workers are processes rather than threads because they fork roles, trace
 * commands and enter namespaces. A worker is killed if its parent dies.
 */
#pragma once
#include <sched.h>
#include <stdbool.h>

#include "sim/base/status.h"

enum { POOL_NOTE_BYTES = 1 << 20 };

struct pool_worker;

struct pool {
    struct pool_worker *workers;
    struct pool_shared *shared;
    int size, busy;
};

/* What pool_poll saw. The data holds until the next call, and is aligned for any type. */
struct pool_result {
    int worker;       /* its index, or -1 if there is no news */
    const void *data; /* NULL if the worker has ended */
    size_t size;
};

void pool_open(struct pool *pool, int size);
/* Sends SIGTERM to the workers that are left, and waits for them. It may be called twice. */
void pool_close(struct pool *pool);
bool pool_is_busy(const struct pool *pool, int worker);
/* The worker of that index must be idle. `run` gives a status. */
int pool_start(struct pool *pool, int index,
               int (*run)(void *context, struct pool_worker *worker, struct error *error),
               void *context, struct error *error);
/*
 * Waits briefly for a result or for the end of a worker. If a worker failed or died, this gives its
 * status and its error. After Ctrl-C it passes SIGTERM on to the workers.
 */
int pool_poll(struct pool *pool, struct pool_result *result, struct error *error);

/* Numbered items, of which each worker takes the next until none is left. */
struct pool_job {
    int workers;
    int64_t items;
    int64_t deadline; /* on the monotonic clock; no item is begun after it */
    void *context;
    /* Runs in a worker. A failure ends the whole job. */
    int (*run)(void *context, int64_t item, struct pool_worker *worker, struct error *error);
    /* Runs in the caller for each result, with the number of items that are finished. */
    void (*receive)(void *context, const struct pool_result *result, int64_t finished);
    /* Optional. Runs in each worker after its last item, to send what it has held back. */
    void (*finish)(void *context, struct pool_worker *worker);
};

struct pool_job_end {
    int64_t finished; /* items */
    char *note;       /* of the worker that failed or died, or NULL; the caller frees it */
};

/* Ctrl-C and the deadline are not failures. No worker is left when this returns. */
int pool_run(const struct pool_job *job, struct pool_job_end *end, struct error *error);

/* The number of cores that this process may run on. */
int usable_cores(void);
/* Keeps this process on its present core. On success, `before` has the cores to go back to. */
bool pin_to_this_core(cpu_set_t *before);

/* The rest is for workers. */
void worker_send(struct pool_worker *worker, const void *data, size_t size);
/* Says what is about to run, in memory that outlives a crash. It frees the text. */
void worker_note(struct pool_worker *worker, char *text);
/* For an item of a job. Once this has said yes, the item does not count as finished. */
bool worker_must_stop(struct pool_worker *worker);
