/* Runs one case on the real target, and has sim/check/real judge it. */
#pragma once
#include "sim/check/real/real_verdict.h"
#include "sim/search/crashtest/cases.h"
#include "sim/search/crashtest/trial.h"
#include "sim/target/real/real.h"

/* A run that shows which file operations the job makes. Later ones share its uninterrupted runs. */
struct case_survey {
    scenarios scenario;
    struct run run;
};

struct case_runner {
    const struct crash_reference *reference;
    struct real_sweep lent;
    struct real_references references;
    struct case_survey plain, resumed, crossing; /* as in struct case_sources */
    bool kills_are_judged; /* every state that a kill of all leaves has a verdict */
};

enum case_end {
    CASE_PASSES,
    CASE_FAILS,
    CASE_UNFIRED,
    CASE_UNJUDGED, /* `reason` says why */
};

/* It owns no memory, since it comes back from a worker through a pipe. */
struct case_outcome {
    enum case_end end;
    struct trial_blame blame; /* of the first violation */
    bool is_by_line;          /* only the last line differs, which the scenario does not name */
    bool is_left_behind;      /* the job stopped at the fault, and the next launch goes wrong */
    bool ignores_sigterm;     /* no process handled it */
    int resumed_from;         /* the save, or -1 if that is not known */
    char reason[600];
};

void case_runner_open(struct case_runner *runner, const struct crash_reference *reference);
void case_runner_close(struct case_runner *runner);
/* Makes the plain survey, unless it has been made. */
int case_runner_prepare(struct case_runner *runner, struct error *error);
/* The runner must be prepared. `survey` is NULL, or one of the runner's that is to keep the run. */
int case_run(struct case_runner *runner, const struct fault_case *one, int slot,
             struct case_survey *survey, struct case_outcome *outcome, struct error *error);
