/* The named points that a job's roles pass, at which a fault can strike. */
#pragma once
#include "runtime/protocol/job.h"

/* A start begins and ends at these, so the checks, the benchmark and the plots look for them. */
#define POINT_RESTORE_SELECT "restore.select"
#define POINT_RESTORE_DONE "restore.done"

struct point {
    char *name;
    struct role_range roles; /* who passes it */
    const char *summary;     /* NULL if it is a row of a plan */
    const struct row *row;
};

typedef VEC(struct point) points;

void points_list(const struct job *job, points *list);
void points_free(points *list);
