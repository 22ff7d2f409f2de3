/* Gives each state of a plan an outcome, by running it or by finding a run that it would repeat. */
#pragma once
#include "sim/base/pool.h"
#include "sim/search/crashtest/owed.h"

enum { NO_RUN = -1, NO_STATE = -1 };

struct resume_run {
    size_t state;
    int id; /* as in struct resume_request */
    struct trial_outcome outcome;
    const uint8_t *view;
    bool alone;     /* no other run overlapped it */
    bool confirmed; /* its verdict needs no further run */
    bool flaky;     /* it failed alone, but not when repeated */
    bool withdrawn; /* it failed beside others, but not alone; or forks proved to mislead */
    bool forked;
    int hash_seed; /* as in struct set_order */
};

/* A view, and the run for each digest that was seen through it. */
struct lens {
    uint8_t *view;
    struct digest_map runs;
};

/* The crash that makes a state look worst. */
struct state_verdict {
    enum resume_verdict verdict;
    struct origin origin;
};

struct resume_sweep {
    const struct subject *subject;
    struct crash_reference *reference;
    struct plan *plan;
    struct work_owed owed;
    struct pool pool;
    struct pooled_trial *trials; /* by worker */
    int slots, jobs;             /* the size of the pool, and how much of it may be used */
    int64_t deadline_ns;
    bool only_whole_saves;
    VEC(struct resume_run) runs;
    VEC(struct lens) lenses;
    VEC(int) run_of;                    /* by state */
    VEC(struct state_verdict) verdicts; /* by state */
    /* By state: for one that was not tried, a failing one of the same shape; else NO_STATE. */
    VEC(int) explained_by;
    int next_id;
    size_t judged, explained, resumes, restarts, reruns, withdrawn, failing;
};

void sweep_open(struct resume_sweep *sweep, struct crash_reference *reference, int jobs,
                int64_t deadline_ns);
void sweep_close(struct resume_sweep *sweep);

/* Judges the runs that the reference was learned from, and forgets any others. */
int sweep_begin(struct resume_sweep *sweep, struct error *error);
/* Tries the states that have no outcome yet, as far as the budget goes. */
int sweep_try_states(struct resume_sweep *sweep, struct error *error);
/* Tries that save whatever the budget, since a diagnosis needs it. Gives 1 if it was untried. */
int sweep_try_whole_save(struct resume_sweep *sweep, int save, struct error *error);
/* Gives 1 if the state fails with that order. With a real one, that becomes its outcome. */
int sweep_try_order(struct resume_sweep *sweep, size_t state, struct set_order order,
                    struct error *error);
/*
 * Repeats a failing state alone. Gives 1 if that changed some state's verdict, or left some to be
 * tried again.
 */
int sweep_confirm(struct resume_sweep *sweep, size_t state, struct error *error);

/* Fills in explained_by from the verdicts. */
void sweep_explain_states(struct resume_sweep *sweep);

/* NULL if it was not tried. */
const struct resume_run *sweep_run_of(const struct resume_sweep *sweep, size_t state);
/* For a crash at that point of the plan. A state that was not tried counts as clean. */
enum resume_verdict sweep_verdict_at(const struct resume_sweep *sweep, size_t state, size_t point);
/* Whether the state is the finished folder, or what a kill leaves once some save is whole. */
bool sweep_is_whole(const struct resume_sweep *sweep, size_t state);
/* Whether the finished folder and every whole save were tried. */
bool sweep_tried_whole_saves(const struct resume_sweep *sweep);
