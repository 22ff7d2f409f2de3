/* One step of training, on one shard. */
#pragma once
#include "runtime/model/param_values.h"

struct gradient {
    int64_t batch;  /* its position in the stream */
    int64_t ticket; /* the id of the worker's ticket that it was computed for */
    double lr_scale;
    struct param_values values; /* only rows that the shard holds */
};

/*
 * Combines the gradients, applies them, and advances versions and progress. They are first sorted
 * by batch, so that the result does not depend on the order in which they came.
 */
void update_apply(struct store *store, struct gradient *gradients, size_t count);
