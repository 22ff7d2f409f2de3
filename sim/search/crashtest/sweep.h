/* Gives each state of a plan an outcome, by running it or by finding a run that it would repeat. */
#pragma once
#include "sim/base/pool.h"
#include "sim/search/crashtest/trial.h"

enum resume_verdict {
    VERDICT_CLEAN,
    VERDICT_RESUME_FAILED,
    VERDICT_DIVERGED,
    VERDICT_LOST_WORK,
    VERDICT_HANG,
};
const char *verdict_name(enum resume_verdict verdict);

enum { NO_RUN = -1 };

struct resume_run {
    size_t state;
    struct trial_outcome outcome;
    const uint8_t *view;
    bool alone;     /* no other run overlapped it */
    bool confirmed; /* its verdict needs no further run */
    bool flaky;     /* it failed alone, but not when repeated */
    bool withdrawn; /* it failed beside others, but not alone */
};

/* A view, and the run for each digest that was seen through it. */
struct lens {
    uint8_t *view;
    struct digest_map runs;
};

struct resume_sweep {
    const struct subject *subject;
    const struct baseline *baseline;
    struct plan *plan;
    struct pool pool;
    struct pooled_trial *trials; /* by worker */
    int slots, jobs;             /* the size of the pool, and how much of it may be used */
    int64_t deadline_ns;
    VEC(struct resume_run) runs;
    VEC(struct lens) lenses;
    int *run_of; /* by state */
    size_t judged, resumes, reruns, withdrawn, failing;
    char *unsteady; /* how a second uninterrupted run differed, or NULL */
};

void sweep_open(struct resume_sweep *sweep, const struct subject *subject,
                const struct baseline *baseline, struct plan *plan, int jobs, int64_t deadline_ns);
void sweep_close(struct resume_sweep *sweep);

/* Runs the command once more without a crash, to learn whether its result can be compared. */
int sweep_repeat_baseline(struct resume_sweep *sweep, struct error *error);
/* Tries the states that have no outcome yet, as far as the budget goes. */
int sweep_try_states(struct resume_sweep *sweep, struct error *error);
/*
 * Repeats a failing state alone. Gives 1 if that changed some state's verdict, or left some to be
 * tried again.
 */
int sweep_confirm(struct resume_sweep *sweep, size_t state, struct error *error);

/* NULL if it was not tried. */
const struct resume_run *sweep_run_of(const struct resume_sweep *sweep, size_t state);
/* For a crash at that point of the plan. A state that was not tried counts as clean. */
enum resume_verdict sweep_verdict_at(const struct resume_sweep *sweep, size_t state, size_t point);
/* For the crash that makes the state look worst, which goes to `origin`. */
enum resume_verdict sweep_verdict(const struct resume_sweep *sweep, size_t state,
                                  struct origin *origin);
/* Where a failing run's output is kept. The caller frees it. */
char *sweep_output_path(const struct resume_sweep *sweep, const struct resume_run *run, int stream);
