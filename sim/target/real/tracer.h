/*
 * Runs commands under ptrace, with a seccomp filter that picks the calls to stop at. Every thread
 * and descendant is traced, so none outlives the run, whatever session it moves to.
 *
 * It waits for any child of the calling thread, which must have no others at the time. The process
 * must not ignore SIGCHLD, and its other threads must block it.
 */
#pragma once
#include "sim/target/real/guard.h"
#include "sim/target/real/preload.h"
#include "sim/target/real/processes.h"
#include "sim/target/real/tracee.h"

struct tracer;

enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT };
const char *stream_name(int stream);

enum tracer_step {
    TRACER_WAIT = -2, /* see tracer_wait */
    TRACER_FAIL = -1,
    TRACER_PASS,         /* let the call run */
    TRACER_FOLLOW,       /* and report its result */
    TRACER_FOLLOW_ALONE, /* and hold back other calls meanwhile, so that their order is known */
};

/* The result of a call whose thread was killed before it returned. */
#define TRACER_NO_RESULT INT64_MIN

struct tracer_hooks {
    unsigned sets; /* of enum call_set */
    void *context;
    /* Optional. What it leaves in `note` for a call that it follows goes to `leave`, exactly once.
     */
    enum tracer_step (*enter)(void *context, struct tracer *tracer, const struct call *call,
                              void **note, struct error *error);
    int (*leave)(void *context, struct tracer *tracer, const struct call *call, void *note,
                 int64_t result, struct error *error);
    /* Optional. It is shown all output, in pieces of any size. */
    int (*printed)(void *context, int tree, int stream, const char *data, size_t size,
                   struct error *error);
};

struct traced_command {
    char *const *argv;
    const char *tmpdir;
    const char *output_paths[STREAM_COUNT];
    int64_t limit_ns;          /* or NEVER */
    const struct guard *guard; /* or NULL */
    /* Optional. Runs in the new process, just before the command. */
    int (*prepare)(const void *context, struct error *error);
    const void *context;
    const struct preload *preload; /* or NULL, and then Python is left as it is */
    enum python_start start;
    bool limit_is_default; /* so it grows by tracer_load_allowance */
    struct set_order order;
};

struct traced_end {
    int status;     /* as from waitpid */
    int exec_errno; /* why it never started, or 0 */
    bool timed_out;
    bool hit_guard;      /* which makes the run fail */
    bool left_processes; /* some outlived the command by more than a moment, and were ended */
    bool was_forked;     /* some process of it was a fork of a server */
    bool ran_python;     /* one that runs the files of preload.h */
    int hash_seed;       /* that we gave to the last such Python, or 0 if it had its own */
    int64_t duration_ns;
};

/* Fails if tracing or a hook does, or on Ctrl-C. How the command itself fared is in `end`. */
int tracer_run(const struct traced_command *command, const struct tracer_hooks *hooks,
               struct traced_end *end, struct error *error);

/*
 * Several commands at once. Each is a tree of processes, numbered from 0 in the order of starting.
 * After a failure all are killed, `error` has the cause, and tracer_step and tracer_close give -1.
 */
enum { EVERY_TREE = -1 };
struct tracer *tracer_open(const struct tracer_hooks *hooks, const struct guard *guard,
                           struct error *error);
/* Kills what is left. */
int tracer_close(struct tracer *tracer);
int tracer_start(struct tracer *tracer, const struct traced_command *command);
/*
 * Handles one event, or waits for one, but not past the deadline on the monotonic clock. A thread
 * that has left a call stands still until the next step, so the caller can act on it first.
 */
int tracer_step(struct tracer *tracer, int64_t deadline_ns);
bool tracer_is_running(const struct tracer *tracer, int tree);
const struct traced_end *tracer_end(const struct tracer *tracer, int tree);
void tracer_processes(const struct tracer *tracer, int tree, process_ids *processes);
/*
 * What to add to a time limit, so that a busy machine does not make a job seem to hang: the longest
 * that any of its threads has waited for a processor, and what the tracer has. A job that spins can
 * starve itself, so it is at most four times the limit.
 */
int64_t tracer_load_allowance(const struct tracer *tracer, int64_t limit_ns);
/* Hooks must not call these three. After tracer_kill the processes are gone. */
void tracer_kill(struct tracer *tracer, int tree);
void tracer_terminate(struct tracer *tracer, int tree);
void tracer_pause(struct tracer *tracer, int tree, int64_t until_ns);

/* For `enter` to return: the call is offered again, with this stage, in a step after that time. */
enum tracer_step tracer_wait(struct tracer *tracer, int stage, int64_t until_ns);
/* For hooks: how many bytes the caller's command has printed so far. */
void tracer_printed(struct tracer *tracer, uint64_t sizes[STREAM_COUNT]);
bool tracer_is_output(const struct tracer *tracer, const struct stat *info);
/* For hooks: the shared mappings of every process. */
void tracer_shared_mappings(const struct tracer *tracer, shared_mappings *mappings);

bool traced_end_is_success(const struct traced_end *end);
/* Such as "exited with status 1". The caller frees it. */
char *traced_end_describe(const struct traced_end *end);
