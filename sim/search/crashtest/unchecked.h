/* What a test left out, each with the option that adds it, and when that leaves it no verdict. */
#pragma once
#include "sim/search/crashtest/crashtest.h"

void note_plan(struct subject *subject, const struct plan *listed);
/* All of it, once the sweep has ended. It also sets `no_verdict` and `is_deterministic`. */
void note_unchecked(struct crashtest *test);
void note_faults_left_out(struct subject *subject);
