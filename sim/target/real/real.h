/*
 * The real target: the user's own programs as the roles of a scenario.
 *
 * Method. real.c has the target's methods. Before a launch, uninterrupted.c runs its job without
 * faults to learn how it saves. job_run.c supervises one run of the job, whose roles role.c starts
 * under the tracer. file_calls.c stands between the tracer and the recorder, and lets the faults
 * strike each call. save_watch.c tells which save is under way. The history is in real_run.h.
 */
#pragma once
#include "sim/history/real_run.h"
#include "sim/target/real/guard.h"
#include "sim/target/real/preload.h"
#include "sim/target/target.h"

/* What a sweep lends to each of its runs. */
struct real_sweep {
    const struct workspace *workspace;
    const struct guard *guard; /* or NULL */
    struct preload *preload;   /* while it serves, every run is a fork, unless `is_cold` */
    int64_t cold_run_ns;       /* the uninterrupted runs may have been forks, and so far quicker */
    bool is_cold;
};

/*
 * Runs the job of one of the run's launches once more, without faults and at the same paths, on
 * `state` or, if that is NULL, on an empty folder. run->folder is left as it was. Free `out` in any
 * case; its log and output belong to the run.
 */
int real_rerun(const struct run *run, int launch, const struct disk_state *state,
               struct real_launch *out, struct error *error);

/*
 * For the workers of a sweep, which run scenarios `like` one run at the same time. After
 * real_can_isolate has said yes for so many, each calls real_isolate once with its own number, and
 * so gets a folder of its own at the same path.
 */
bool real_can_isolate(const struct run *like, int workers);
int real_isolate(const struct run *like, int worker, struct error *error);

/* Whether a role of the run, or of a rerun, was a fork of a Python that had done its imports. */
bool real_was_forked(const struct run *run);
/* Replaces such a run by one that starts cold, and shares its uninterrupted runs. As target_run. */
int real_repeat_cold(struct run *run, const struct target_options *options, struct error *error);
