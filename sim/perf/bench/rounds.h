/* Takes a benchmark's measurements in rounds, so that a disk's slow spells hit all alike. */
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
