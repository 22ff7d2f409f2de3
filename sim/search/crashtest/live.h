/* Tries the faults that must strike the running job, and groups the cases that fail. */
#pragma once
#include "sim/search/crashtest/case_run.h"
#include "sim/search/crashtest/group.h"

struct fault_tally {
    size_t cases, tried;
    size_t explained; /* left out, since a finding has shown what they would */
    size_t unfired, unjudged;
};

struct live_finding {
    struct fault_case shown_by; /* borrowed */
    struct case_outcome outcome;
    size_t case_count;
    VEC(const char *) other_damage; /* borrowed: what else was done, with the same verdict */
    bool confirmed, flaky;
    char *folder, *scenario; /* once it is kept */
};

struct live_sweep {
    struct case_runner runner;
    fault_cases cases;
    struct fault_tally tallies[TRIED_FAULTS];
    VEC(struct live_finding) findings;
    bool is_cut_short;
    char *no_verdict; /* why a fault that was asked for could not be judged, or NULL */
};

/* It comes after the crash states, whose findings it does not repeat. The runner must be open. */
int live_try_faults(struct live_sweep *live, struct subject *subject,
                    const struct resume_sweep *sweep, crash_findings *known, struct error *error);
void live_close(struct live_sweep *live);
/* One of crashtest's verdicts, or for a warm start the invariant. */
const char *live_verdict_name(const struct live_finding *finding);
