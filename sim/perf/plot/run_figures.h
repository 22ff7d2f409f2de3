/* The figures of one run of a scenario. */
#pragma once
#include "sim/history/record.h"
#include "sim/perf/plot/figure.h"

/* A lane for each role, with its work, saves, restores, waits and deaths. */
void timeline_figure(const struct run *run, figures *list);

/* `param` may be NULL: then the one that a hung role waits for, else the first that is trained. */
void versions_figure(const struct run *run, const char *param, figures *list);

/* Runs the job once more, without its faults, to compare with. Fails only if the engine does. */
int loss_figure(const struct run *run, figures *list, struct error *error);

/* "<what>: crash.yaml, seed 1", and the description below it. */
void run_captions(struct figure *figure, const struct run *run, const char *what);
