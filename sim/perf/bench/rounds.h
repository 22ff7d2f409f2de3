/*
 * A benchmark times the real roles as they save and restore (job.h), beside fio and other peers
 * (floors.h), at each value of one setting (benchmarks.h). It takes one sample of each in every
 * round, so that a slow period of the disk affects all alike, and reports medians (result.h).
 */
#pragma once
#include "sim/base/status.h"
#include "sim/perf/bench/benchmarks.h"

struct bench_method {
    const struct benchmark *benchmark;
    const char *dir; /* the work is done in a new folder inside it, which is removed */
    int64_t repeats;
    bool fio;
    const char *python; /* one with torch and safetensors, or NULL */
};

/* Fills in the results that benchmark_plan made. */
int bench_measure(const struct bench_method *method, bench_results *results, struct error *error);
