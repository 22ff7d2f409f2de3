/* Why a state fails, as far as the log and the resume's reads can tell, and what would fix it. */
#pragma once
#include "sim/search/crashtest/sweep.h"

struct suspect {
    uint64_t key; /* equal for the same mistake in different saves */
    char *text;
    const char *fix;
};
typedef VEC(struct suspect) causes;

struct diagnoser {
    const struct resume_sweep *sweep;
    bool forgets_state; /* every whole checkpoint with training left after it diverges */
};

void diagnoser_start(struct diagnoser *diagnoser, const struct resume_sweep *sweep);
/* Appends at least one suspect, the likeliest first. */
void diagnose(const struct diagnoser *diagnoser, size_t state, struct origin origin,
              enum resume_verdict verdict, causes *suspects);
void causes_free(causes *suspects);
