/* How fast a search ran, and how fast the kernel alone would let it. */
#pragma once
#include <jansson.h>

#include "runtime/base/error.h"

struct speed {
    int64_t cpu;                      /* ns, for all the runs */
    int64_t floor_time, floor_cpu;    /* ns, for as many launches with nothing in them */
    int64_t memory;                   /* bytes: the largest peak of any process that ran runs */
    int64_t early_memory, early_runs; /* the same, after that many */
};

/* Of every process that this one has waited for. */
int64_t children_cpu_time(void);

/* Times launches that have the tally's mean numbers of spawns, kills and hand-offs, and no more. */
int floor_measure(const json_t *tally, int jobs, struct speed *speed, struct error *error);
