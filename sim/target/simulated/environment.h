#pragma once
#include "sim/target/simulated/world.h"

/* The life of a role's process, just after the fork: a thread and an env table for each task. */
_Noreturn void environment_run_role(struct world *world, int role);
