/* The states that a power loss could leave at each injection point, all listed in one run. */
#pragma once
#include "sim/search/explore/sweep.h"

struct state_list {
    bool wanted;           /* it has yet to be filled in */
    VEC(uint64_t) digests; /* by state */
    bool bounded;
};

void state_list_fill(struct state_list *states, const struct disk_crash *crash);

/*
 * `lists` has one entry for each of the sweep's points. This fills in the wanted ones, except where
 * the budget ends, where one of the script's own faults acts, or if the job needs real processes.
 */
int crash_states_survey(const struct sweep *sweep, struct state_list *lists, struct error *error);
