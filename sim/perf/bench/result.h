/* What one benchmark measured at one setting, and its JSON form. See docs/performance.md. */
#pragma once
#include <jansson.h>

#include "runtime/io/files.h"

/* Two results can be compared only if these are equal. */
struct bench_settings {
    int64_t size; /* bytes of state */
    int64_t rows; /* 0: the state is dense tensors; else it is a table of this many rows */
    int64_t ps, restore_ps, workers;
    struct io_options io;
    int64_t deltas; /* in the chain that follows a full save; 0 if none is measured */
    double changed; /* the share of the rows that each delta holds */
};

/* Each is in seconds, but for the last few, which are bytes. */
enum metric {
    METRIC_SAVE,
    METRIC_RESTORE,
    METRIC_STALL,
    METRIC_BACKGROUND_SAVE,
    METRIC_DELTA_SAVE,
    METRIC_DELTA_STALL,
    METRIC_BACKGROUND_DELTA_SAVE,
    METRIC_CHAIN_RESTORE,
    METRIC_TRAIN,
    METRIC_UPDATE,
    METRIC_TRACKED_UPDATE,
    METRIC_FILL,
    METRIC_MEMCPY,
    METRIC_FAULT,
    METRIC_PLAIN_FAULT,
    METRIC_FIO_WRITE, /* the peers' times are from here on */
    METRIC_FIO_READ,
    METRIC_HUGE_FIO_WRITE,
    METRIC_HUGE_FIO_READ,
    METRIC_TORCH_SAVE,
    METRIC_TORCH_RESTORE,
    METRIC_DCP_SAVE,
    METRIC_DCP_RESTORE,
    METRIC_DCP_STALL,
    METRIC_SAFETENSORS_SAVE,
    METRIC_SAFETENSORS_RESTORE,
    METRIC_PS_MEMORY,
    METRIC_WORKER_MEMORY,
    METRIC_BACKGROUND_PS_MEMORY,
    METRIC_BACKGROUND_WORKER_MEMORY,
    METRIC_BYTES_READ,
    METRIC_DELTA_BYTES,
    METRIC_COUNT,
};

struct metric_info {
    const char *key;   /* in JSON */
    const char *label; /* for people */
    bool judged;       /* it times ckptsim, so getting slower is a finding */
    enum metric floor; /* what it is shown as a ratio to; itself for none */
};
extern const struct metric_info metrics[METRIC_COUNT];

static inline bool metric_is_time(enum metric metric)
{
    return metric < METRIC_PS_MEMORY;
}

typedef VEC(double) samples;
/* 0 if there are none. */
double samples_median(const samples *values);

struct bench_result {
    char *benchmark;
    char *machine; /* processor, memory, kernel, file system and allocator, in a line */
    struct bench_settings settings;
    samples samples[METRIC_COUNT]; /* one for each repeat; none if it was not measured */
};

typedef VEC(struct bench_result) bench_results;
void bench_results_free(bench_results *results);

struct spread {
    double median, least, most;
};
/* All zeros if there are no samples. */
struct spread bench_spread(const struct bench_result *result, enum metric metric);

json_t *bench_result_to_json(const struct bench_result *result);
/* Appends each line of what `bench --json` printed; there is at least one. */
int bench_results_read(const char *path, bench_results *results, struct error *error);

/* The last of `results` of the same benchmark and settings, or NULL. */
const struct bench_result *bench_results_find(const bench_results *results,
                                              const struct bench_result *like);

/* Fewer repeats than this say too little of the noise. */
enum { REPEATS_TO_COMPARE = 3 };

/*
 * Whether a time of ckptsim's grew beyond the noise: the two ranges do not overlap, and the median
 * grew by over 10% and 1 ms. The ranges leave out one outlier for every eight repeats.
 */
bool bench_is_slower(const struct bench_result *now, const struct bench_result *before,
                     enum metric metric);
