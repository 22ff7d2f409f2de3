/* Failing states, grouped by cause. The simplest of each group stands for it. */
#pragma once
#include "sim/search/crashtest/cause.h"

struct crash_finding {
    struct finding finding;
    enum resume_verdict verdict;
    size_t state, state_count;
    struct origin origin;
    bool
        is_whole; /* the state is a whole save with steps left, which shows a bug of loading best */
    size_t explained;        /* of its states, those that were not tried */
    size_t case_count;       /* of other faults, which leave such a state too */
    int hash_seed;           /* of its resume, if it fails only for some orders of a set; or 0 */
    char *folder, *scenario; /* once it is kept */
};
typedef VEC(struct crash_finding) crash_findings;

/* Replaces what `found` holds. */
void findings_group(const struct resume_sweep *sweep, crash_findings *found);
void findings_free(crash_findings *found);

/* Whether it is a second resume that goes wrong, from a save of the first. */
bool finding_is_by_restart(const struct resume_sweep *sweep, const struct crash_finding *finding);

/* Writes the state, the resume's output and a script that repeats it to a new folder in `out`. */
int finding_keep(const struct resume_sweep *sweep, struct crash_finding *finding, const char *out,
                 struct error *error);
/* Never one that exists: it may hold an earlier finding, or anything else. The caller frees it. */
char *finding_make_folder(const char *out, const char *name, struct error *error);
