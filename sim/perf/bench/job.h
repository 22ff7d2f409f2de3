/*
 * Times the real roles, in free mode under the `atomic` protocol. Each call works in `folder`,
 * leaves it empty, and adds one sample of each of its metrics.
 */
#pragma once
#include "sim/perf/bench/result.h"

/* One job makes a blocking save. Another, of new processes, restores it from a cold cache. */
int measure_save_and_restore(const char *folder, struct bench_result *result, struct error *error);
int measure_background_save(const char *folder, struct bench_result *result, struct error *error);
