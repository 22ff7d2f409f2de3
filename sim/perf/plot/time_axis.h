/*
 * The horizontal axis of a run's figures. In virtual time a ten-minute sleep is free, and would
 * squeeze all else into one pixel, so long spells in which nothing happens are cut out.
 */
#pragma once
#include "sim/history/record.h"
#include "sim/perf/plot/figure.h"

struct time_axis {
    double *places; /* of each record, in seconds */
    double *ends;   /* of each launch, with room after a hang to show it */
};

/* Also sets the variables that plots/run.gp reads: the axis, the launches, cuts and hangs. */
struct time_axis time_axis_create(const struct run *run, struct figure *figure);
void time_axis_free(struct time_axis *axis);
