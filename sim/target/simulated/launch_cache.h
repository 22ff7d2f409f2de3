/*
 * Most runs of a sweep share whole launches: all that come before the fault, and any relaunch that
 * finds the same folder. Such a launch is run once, and its records and the folder that it left are
 * then copied into the other runs. Each run is still judged on its own whole history.
 *
 * A launch draws its schedule from the seed and its own number, and its roles see nothing of
 * earlier launches but the folder. So it depends only on its settings, that folder, and the time at
 * which it begins. The roles and the built-in decisions only compare times, so a later start shifts
 * the records and changes nothing else. A plug-in is told the dates of files, so a launch with one
 * is shared only where those are equal. One with a fault that looks at more than this is never
 * shared.
 */
#pragma once
#include "sim/target/simulated/simulated.h"

NEVER_NULL struct launch_cache *launch_cache_create(void);
void launch_cache_free(struct launch_cache *cache);

/* Copies the launch from the options' cache if that has it, and else calls `run`. */
int launch_cache_run(struct sim_launch *sim, int (*run)(struct sim_launch *sim));
