/*
 * How much of a job's time is useful work, for a given checkpoint interval.
 *
 * Failures come at random (a Poisson process) and stop the whole job, also while it saves or
 * restarts. Each is followed by a restart from the newest checkpoint that had reached the disk.
 */
#pragma once
#include "sim/perf/plot/figure.h"

/* In seconds. */
struct job_costs {
    double step;
    double stall;      /* training stands still for this long at each save */
    double background; /* then the save goes on for this long; the next has to wait for it */
    double restart;    /* from a failure to the first new step */
    double mtbf;       /* the mean time between failures of the whole job */
};

struct interval {
    int64_t steps;
    double useful; /* a share of wall-clock time, from 0 to 1 */
};

struct advice {
    struct job_costs costs;
    struct interval best;
    int64_t fewest_steps, most_steps; /* the intervals that keep 99% of the best's useful work */
    double young, daly;               /* their optimum, in seconds of training */
    struct interval at_daly;
    struct interval current; /* 0 steps if the user gave none */
    VEC(struct interval) curve;
};

/* `step` and `mtbf` must be positive. Free advice.curve. */
struct advice interval_advise(const struct job_costs *costs, int64_t current_steps);

static inline double interval_minutes(const struct advice *advice, int64_t steps)
{
    return (double)steps * advice->costs.step / 60;
}

void interval_figure(const struct advice *advice, figures *list);
