/* What one seed makes of a script: settings that it leaves open, faults, and further launches. */
#pragma once
#include "sim/faults/fault_set.h"
#include "sim/search/explore/script.h"

/* Depends on nothing but its arguments. The last launch has no drawn fault. */
NEVER_NULL struct node *draw_script(const struct node *base, struct fault_set fault_set,
                                    int64_t seed);
