/*
 * How far a resume may fall back. A later crash never resumes from an earlier save than an earlier
 * crash was sure to, the finished folder resumes from the last, and --saved holds a save from the
 * moment when it is acknowledged.
 */
#pragma once
#include "sim/search/crashtest/trial.h"

/* The earliest saves from which a resume may start after a crash at one point. */
struct point_debt {
    int acknowledged;
    int if_intact, if_lossy; /* by what other states have shown */
};

struct work_owed {
    const struct crash_reference *reference;
    struct point_debt *points;
    bool trusts_steps; /* --saved and --resumed were seen to count the same way */
    char *misfit;      /* why one of those two cannot be applied, or NULL */
};

void owed_start(struct work_owed *owed, const struct crash_reference *reference);
void owed_free(struct work_owed *owed);
/* `outcomes` has one for each state, which is NULL if it was not tried. */
void owed_update(struct work_owed *owed, const struct trial_outcome *const *outcomes);

/* The earliest save that is good enough for that state at that point. */
int owed_save(const struct work_owed *owed, size_t state, size_t point);
bool owed_is_lost(const struct work_owed *owed, size_t state, size_t point,
                  const struct trial_outcome *outcome);
