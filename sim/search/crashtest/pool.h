/* Runs each trial in a process of its own, since a tracer waits for any child and may unshare. */
#pragma once
#include "sim/search/crashtest/trial.h"

struct pool {
    struct pool_worker *workers;
    int size, busy;
    size_t view_size;
};

/* What it points to holds until the next pool_start. */
struct finished_trial {
    const struct trial *trial;
    const struct trial_outcome *outcome;
    const uint8_t *view;
};

void pool_open(struct pool *pool, int size, const struct plan *plan);
/* Ends the trials that are still running. */
void pool_close(struct pool *pool);

/* Gives the trial its slot and port. Some worker must be idle. */
int pool_start(struct pool *pool, struct trial trial, struct error *error);
/* Fails if the trial that ended could not be carried out, or on Ctrl-C. */
int pool_wait(struct pool *pool, struct finished_trial *finished, struct error *error);
