/* The benchmarks. Each measures a save and a restore, at each value of one setting. */
#pragma once
#include "sim/perf/bench/result.h"

enum setting_group {
    VARIES_NOTHING,
    VARIES_STATE,
    VARIES_CLUSTER,
    VARIES_IO,
    VARIES_CHANGED,
    VARIES_DELTAS
};

struct benchmark {
    const char *name;
    enum setting_group varies;
    const char *axis;   /* what it varies, or NULL for a single measurement in full */
    const char *values; /* the default ones, with commas between */
    int (*apply)(const char *value, struct bench_settings *settings, struct error *error);
    /* Its place on the axis; NULL if the values are no numbers. */
    int64_t (*position)(const struct bench_settings *settings);
    /* The value as people write it; NULL if that is just its position. */
    char *(*describe)(const struct bench_settings *settings);
    bool saves_deltas; /* it also measures a chain */
};

/* Ended by a row without a name. */
extern const struct benchmark benchmarks[];

const struct benchmark *benchmark_find(const char *name, struct error *error);

/* The value that the benchmark gave its setting, as text. The caller frees it. */
char *benchmark_value(const struct benchmark *benchmark, const struct bench_settings *settings);

/* Appends an empty result for each of `values` (NULL: the default ones). */
int benchmark_plan(const struct benchmark *benchmark, const struct bench_settings *base,
                   const char *values, bench_results *results, struct error *error);

/* Dense state is this many tensors. */
int64_t bench_tensor_count(int64_t size);
/* A table's row has an id, values and one optimizer slot. */
enum { BENCH_ROW_VALUES = 16, BENCH_ROW_BYTES = 8 + 2 * 4 * BENCH_ROW_VALUES };

enum { BENCH_SAMPLES = 10000000, BENCH_MAX_DELTAS = 1000 }; /* the first is of one epoch */

/* How much training changes the settings' share of the rows. */
struct bench_pace {
    int64_t steps, step_samples;
};
struct bench_pace bench_pace(const struct bench_settings *settings);

/*
 * As in "1 GiB, 2 ps, 1 worker, io_uring at depth 16", without what `varying` varies if that is
 * not NULL. The caller frees it.
 */
char *bench_describe(const struct bench_settings *settings, const struct benchmark *varying);
