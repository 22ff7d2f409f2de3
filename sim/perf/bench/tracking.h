/* What it costs a ps to mark the rows that it updates. */
#pragma once
#include "sim/perf/bench/result.h"

/* Adds one sample of the time of a delta's updates, and one of the same with tracking. */
int measure_tracking(struct bench_result *result, struct error *error);
