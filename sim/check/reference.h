/*
 * Sync training in one process, with no shards, messages or files. It shares the network and the
 * optimizers' arithmetic with the roles, but combines gradients and keeps count by itself.
 */
#pragma once
#include "runtime/model/store.h"

/* The whole model with its first values, standing at `step`. */
struct store *reference_create(const struct model *model, const struct train *train, int64_t step);

/* Gives the step's mean loss. */
double reference_step(struct store *store);
