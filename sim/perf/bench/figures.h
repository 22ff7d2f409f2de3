#pragma once
#include "sim/perf/bench/result.h"
#include "sim/perf/plot/figure.h"

/* Adds the figures of every benchmark among the results. Fails if one is unknown. */
int bench_figures(const bench_results *results, figures *list, struct error *error);
