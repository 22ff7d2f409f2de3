/*
 * How much of a job's time is useful work, for a given checkpoint interval.
 *
 * Failures come at random (a Poisson process) and stop the whole job, also while it saves or
 * restarts. Each is followed by a restart from the newest checkpoint that had reached the disk.
 * The first save after a restart is full, and so is every `full_every`th from there.
 */
#pragma once
#include <stdbool.h>

#include "sim/perf/plot/figure.h"

/* In seconds, like the next. */
struct save_costs {
    double stall;      /* training stands still for this long */
    double background; /* then the save goes on for this long; the next has to wait for it */
};

struct job_costs {
    double step;
    struct save_costs full;
    struct save_costs delta; /* zeros if the job saves no deltas */
    double restart;          /* from a failure to the first new step, with a full checkpoint */
    double delta_restore;    /* what each delta of the chain adds to that */
    double mtbf;             /* the mean time between failures of the whole job */
};

static inline double save_seconds(struct save_costs save)
{
    return save.stall + save.background;
}

static inline bool saves_deltas(const struct job_costs *costs)
{
    return save_seconds(costs->delta) > 0;
}

struct interval {
    int64_t steps, full_every;
    double useful; /* a share of wall-clock time, from 0 to 1 */
};

struct advice {
    struct job_costs costs;
    struct interval best;
    int64_t fewest_steps, most_steps; /* the intervals that keep 99% of the best's useful work */
    double young, daly;               /* their optimum for full saves, in seconds of training */
    struct interval current;          /* 0 steps if the user gave none */
    struct interval only_full;        /* the best without deltas */
    VEC(struct interval) curve;       /* at the best's full_every */
};

/* `step` and `mtbf` must be positive. Free advice.curve. */
struct advice interval_advise(const struct job_costs *costs, struct interval current);

static inline double interval_minutes(const struct advice *advice, int64_t steps)
{
    return (double)steps * advice->costs.step / 60;
}

/* As in "step 2 s, save 45 s (stall 2 s), restart 10 min". The caller frees it. */
char *interval_describe_costs(const struct job_costs *costs);

/* `whose` says where the times come from. */
void interval_figure(const struct advice *advice, const char *whose, figures *list);
