/* What one seed makes of a script: settings that it leaves open, faults, and further launches. */
#pragma once
#include "sim/explore/kinds.h"
#include "sim/explore/script.h"

/* Depends on nothing but its arguments. The last launch has no drawn fault. */
NEVER_NULL struct node *draw_script(const struct node *base, struct arsenal arsenal, int64_t seed);
