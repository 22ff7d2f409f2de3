/* How fast a search ran, and how fast the kernel alone would let it. */
#pragma once
#include <jansson.h>

#include "runtime/base/error.h"

struct speed {
    int64_t time, cpu;                /* ns, for all the runs */
    int64_t floor_time, floor_cpu;    /* ns, for as many launches with nothing in them */
    int64_t memory;                   /* bytes: the largest peak of any process that ran runs */
    int64_t early_memory, early_runs; /* the same, after that many */
};

/* What one process of a search has run so far. All zeros at first. */
struct floor_pace {
    int64_t launches, processes, kills, hand_offs;
    int64_t bare_launches;
};

/* Of every process that this one has waited for. */
int64_t children_cpu_time(void);

/*
 * Call with the tally of each run. Now and then it times a launch that has the mean numbers of
 * spawns, kills and hand-offs and no more, and adds that to the tally. Taking turns with the runs
 * keeps the ratio steady on a machine whose speed drifts.
 */
int floor_keep_pace(struct floor_pace *pace, json_t *tally, struct error *error);

/* Takes the bare launches out of the speed's time and CPU, and scales them up to its floor. */
void floor_conclude(const json_t *tally, int64_t jobs, struct speed *speed);
