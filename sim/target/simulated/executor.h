/*
 * How the roles are run: as processes on real files (process.c), or as coroutines of the harness on
 * files in memory (in_process.c). All else is the same code for both, and so is the history.
 */
#pragma once
#include "sim/target/simulated/supervisor.h"

struct executor {
    /* The supervisor calls these. A failure marks the launch as broken. */
    /* Returns the executor's own state for the launch, or NULL on failure. */
    void *(*open)(struct supervisor *supervisor);
    void (*close)(struct supervisor *supervisor);
    bool (*start)(struct supervisor *supervisor, int role);
    void (*kill)(struct supervisor *supervisor, int role);
    /* Waits until a role that was killed or is exiting has gone, with all that it held. */
    void (*reap)(struct supervisor *supervisor, int role);
    /* Lets the roles run until the supervisor is called. It may return after `most` ns or sooner.
     */
    void (*wait)(struct supervisor *supervisor, int64_t most);

    /* Tells a task, or the supervisor, to run. */
    void (*wake)(struct sim_launch *sim, int task);
    /* Lockstep: returns when it is the task's turn. */
    void (*await_turn)(struct sim_task *self);
    /* These two are as in struct env. */
    void (*hold_file)(struct sim_task *self, int handle);
    void *(*allocate)(struct sim_task *self, size_t size);
    /* Ends the role, once it has set either `exited` or `fatal`. */
    __attribute__((noreturn)) void (*exit)(struct sim_task *self);
};

extern const struct executor process_executor, in_process_executor;

/* Restarts the watchdog of a launch that was resumed from a snapshot, which cannot hold a timer. */
void in_process_resume(struct sim_launch *sim);
