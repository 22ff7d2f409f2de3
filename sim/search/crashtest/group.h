/* Failing states, grouped by cause. The simplest of each group stands for it. */
#pragma once
#include "sim/search/crashtest/cause.h"

struct crash_finding {
    struct finding finding;
    enum resume_verdict verdict;
    size_t state, state_count;
    struct origin origin;
    char *folder; /* once it is kept */
};
typedef VEC(struct crash_finding) crash_findings;

/* Replaces what `found` holds. */
void findings_group(const struct resume_sweep *sweep, crash_findings *found);
void findings_free(crash_findings *found);

/* Writes the state, the resume's output and a script that repeats it to a new folder in `out`. */
int finding_keep(const struct resume_sweep *sweep, struct crash_finding *finding, const char *out,
                 struct error *error);
