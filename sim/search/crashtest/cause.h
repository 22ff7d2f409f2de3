/* Why a state fails, as far as the saves, the log and the resume's reads can tell, and the fix. */
#pragma once
#include "sim/search/crashtest/sweep.h"

/* Each has a cause that is equal for the same mistake in different saves, a summary and a fix. */
typedef VEC(struct finding) suspect_list;

/* Appends at least one suspect, the likeliest first. */
void diagnose(const struct resume_sweep *sweep, size_t state, struct origin origin,
              enum resume_verdict verdict, suspect_list *suspects);
