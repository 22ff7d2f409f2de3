/* Runs a scenario's launches as real processes, and records what they do. It judges nothing. */
#pragma once
#include <sched.h>

#include "sim/disk/crash.h"
#include "sim/history/record.h"

struct target_options {
    int64_t seed;
    bool free;          /* in parallel on the real clock, rather than in lockstep */
    bool unobserved;    /* for benchmarks: hash no state and no file, so nothing can be judged */
    bool measure_heap;  /* ask jemalloc, which takes a little time */
    const char *folder; /* the storage, left in place; NULL for a scratch folder */
    bool one_of_many;   /* freeing the run keeps its shared memory for the next */
    /* Optional: is shown the states among which each power loss chooses. */
    void (*on_crash)(void *context, const struct disk_crash *crash);
    void *context;
};

/*
 * Call it with no other thread running. Fails only if the harness does, or is interrupted. Free
 * the run in either case.
 */
int target_run(const struct scenario *scenario, const struct target_options *options,
               struct run *run, struct error *error);
void run_free(struct run *run);

/* As a lockstep run is. If this succeeds, `before` has the cores to go back to. */
bool pin_to_this_core(cpu_set_t *before);
