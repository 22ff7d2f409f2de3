/* The named points that a job's roles pass, at which a fault can strike. */
#pragma once
#include "runtime/protocol/job.h"

struct point {
    char *name;
    struct role_range roles; /* who passes it */
    const char *summary;     /* NULL if it is a row of a plan */
    const struct row *row;
};

typedef VEC(struct point) points;

void points_list(const struct job *job, points *list);
void points_free(points *list);
