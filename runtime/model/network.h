/*
 * The click model. A sample's features and embeddings pass through the dense tensors in order: one
 * of rank 2 or more is a layer, any other a bias. Activations wrap around to fit any shapes, so a
 * user's model trains as it is described.
 */
#pragma once
#include "runtime/model/param_values.h"

struct micro_batch {
    int64_t position;   /* of its first sample; held-out samples get no dropout */
    uint64_t generator; /* the random state of dropout */
    size_t first_row;   /* of its samples, in each table of the weights */
};

/* Gives the mean logistic loss. `gradient`, if not NULL, is replaced with that of the loss. */
double network_run(const struct model *model, const struct train *train,
                   const struct param_values *weights, const struct micro_batch *batch,
                   struct param_values *gradient);
