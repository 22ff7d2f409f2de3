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
/* Where a time of that launch lies. Only for a real job, whose launches have no idle spells. */
double time_axis_place(const struct time_axis *axis, const struct run *run, int launch,
                       int64_t time);
void time_axis_free(struct time_axis *axis);
