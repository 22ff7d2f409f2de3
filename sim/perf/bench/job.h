/*
 * Times the real roles, in free mode under the `atomic` protocol. Each call works in `folder`,
 * leaves it empty, and adds one sample of each of its metrics.
 */
#pragma once
#include "sim/perf/bench/result.h"
#include "sim/scenario/scenario.h"

/* One job makes a blocking save. Another, of new processes, restores it from a cold cache. */
int measure_save_and_restore(const char *folder, struct bench_result *result, struct error *error);
int measure_background_save(const char *folder, struct bench_result *result, struct error *error);

/* The same for a full save and the deltas after it. */
int measure_chain(const char *folder, struct bench_result *result, struct error *error);
int measure_background_deltas(const char *folder, struct bench_result *result, struct error *error);

/* The job that saves the chain, as a scenario. */
int bench_chain_scenario(const struct bench_settings *settings, scenarios *out,
                         struct error *error);
