/*
 * Runs a command under ptrace, with a seccomp filter that picks the calls to stop at. Every thread
 * and descendant is traced, so none outlives the run, whatever session it moves to.
 *
 * It waits for any child, so the calling process must have no others at the time, and must not
 * ignore SIGCHLD.
 */
#pragma once
#include "sim/target/real/guard.h"
#include "sim/target/real/tracee.h"

struct tracer;

enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT };
const char *stream_name(int stream);

enum tracer_step {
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
    /* What it leaves in `note` for a call that it follows is handed to `leave`, exactly once. */
    enum tracer_step (*enter)(void *context, struct tracer *tracer, const struct call *call,
                              void **note, struct error *error);
    int (*leave)(void *context, struct tracer *tracer, const struct call *call, void *note,
                 int64_t result, struct error *error);
};

struct traced_command {
    char *const *argv;
    const char *tmpdir;
    const char *output_paths[STREAM_COUNT];
    int64_t limit_ns;          /* or NEVER */
    const struct guard *guard; /* or NULL */
};

struct traced_end {
    int status;     /* as from waitpid */
    int exec_errno; /* why it never started, or 0 */
    bool timed_out;
    bool hit_guard;      /* which makes the run fail */
    bool left_processes; /* some outlived the command by more than a moment, and were ended */
    int64_t duration_ns;
};

/* Fails if tracing or a hook does, or on Ctrl-C. How the command itself fared is in `end`. */
int tracer_run(const struct traced_command *command, const struct tracer_hooks *hooks,
               struct traced_end *end, struct error *error);

/* For hooks: how many bytes the command has printed so far. */
void tracer_printed(struct tracer *tracer, uint64_t sizes[STREAM_COUNT]);
bool tracer_is_output(const struct tracer *tracer, const struct stat *info);
/* For hooks: the shared mappings of every process. */
void tracer_shared_mappings(const struct tracer *tracer, shared_mappings *mappings);

bool traced_end_is_success(const struct traced_end *end);
/* Such as "exited with status 1". The caller frees it. */
char *traced_end_describe(const struct traced_end *end);
