/* A launch in progress, with its history and its folder, as every target and fault sees it. */
#pragma once
#include "runtime/base/clock.h"
#include "sim/target/target.h"

/* Whoever adds to the history or meets a fault: one thread of a role, or the harness. */
struct caller {
    struct live_launch *live;
    int role;           /* or HARNESS */
    struct arena arena; /* holds its records */
};

/* It lives in the run's shared memory, so that a target's forked processes see it change. */
struct live_launch {
    const struct target *target;
    const struct target_options *options;
    struct run *run; /* a forked process has it as it was at the fork */
    const struct launch *spec;
    int index;      /* in the scenario's launches */
    int second_job; /* as in a record */

    struct stack *new_records;  /* those that are not yet in `run`, newest first */
    struct fault_state *faults; /* one for each of spec->faults */
    int64_t began;              /* the time from which at_time counts */

    /* Only the harness's own process uses the rest. */
    struct caller harness;
    struct launch_end *end;
    struct error *error;
    bool over;   /* the job has ended */
    bool broken; /* the harness itself failed, as `error` says */
};

/* Copies `fields` to shared memory, and adds what it lacks and room for the target's own part. */
struct live_launch *launch_create(struct live_launch fields);

static inline int64_t launch_now(const struct live_launch *live)
{
    return live->target->now(live);
}

/* Both mark the launch as broken, and keep the first cause. */
#define launch_fail(live, ...)                                                                     \
    ((void)((live)->broken = (live)->broken || fail((live)->error, __VA_ARGS__) < 0))
#define launch_fail_errno(live, ...)                                                               \
    ((void)((live)->broken = (live)->broken || fail_errno((live)->error, __VA_ARGS__) < 0))

/* Adds a copy of the record to the history, stamped with the caller's launch, role and time. */
void history_append(struct caller *caller, struct record record);
/* Moves the new records to the run. */
void history_collect(struct live_launch *live);
/* Records every stored file with its hash, after a change that no file operation describes. */
int history_scan_storage(struct live_launch *live, bool scripted);

/* Returns the folder that a role's paths start from. The caller frees it. */
char *launch_role_root(const struct live_launch *live, int role);
/* Appends the root of each host on which `dir` is a folder. Shared storage has a single root. */
void launch_roots_with(const struct live_launch *live, const char *dir, strings *roots);

void stored_checkpoints_free(stored_checkpoints *found);
