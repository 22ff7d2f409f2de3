/* Why a state fails, as far as the log and the resume's reads can tell, and what would fix it. */
#pragma once
#include "sim/check/finding.h"
#include "sim/search/crashtest/sweep.h"

/* Each has a cause that is equal for the same mistake in different saves, a summary and a fix. */
typedef VEC(struct finding) suspect_list;

struct diagnoser {
    const struct resume_sweep *sweep;
    bool forgets_state; /* every whole checkpoint with training left after it diverges */
};

void diagnoser_start(struct diagnoser *diagnoser, const struct resume_sweep *sweep);
/* Appends at least one suspect, the likeliest first. */
void diagnose(const struct diagnoser *diagnoser, size_t state, struct origin origin,
              enum resume_verdict verdict, suspect_list *suspects);
