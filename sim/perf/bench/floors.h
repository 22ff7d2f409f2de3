/* What ckptsim is measured against. Each call adds one sample of each of its metrics. */
#pragma once
#include "sim/perf/bench/result.h"

/* One memcpy of the state between resident huge pages, and faulting that much shared memory in. */
int measure_memory(struct bench_result *result, struct error *error);

/* These work in `folder`, leave it empty, and fail as program_run does. */
int measure_fio(const char *folder, struct bench_result *result, struct error *error);
int measure_torch(const char *python, const char *folder, bool with_stall,
                  struct bench_result *result, struct error *error);
