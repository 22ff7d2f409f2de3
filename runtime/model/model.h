/*
 * A small model that really trains, so that a wrong restore shows in its weights. A worker runs the
 * network (network.h) on generated samples (data.h), and a ps applies the gradients (update.h) to
 * its shard of the state (store.h). All of it is deterministic, so runs can be compared bit for
 * bit. Each field below is the scenario key of the same name.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/vec.h"

enum { MAX_RANK = 8, MAX_SLOTS = 2 };

struct param {
    char *name;
    bool table;  /* an embedding table: its shape is {rows, dim}, and rows are made when updated */
    bool frozen; /* saved and restored, but never trained or sent to workers */
    int rank;
    int64_t shape[MAX_RANK];
    int64_t prefill; /* a table starts with the ids below this */
};

struct model {
    VEC(struct param) params;
};

enum optimizer { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAGRAD, OPTIMIZER_ADAM };
enum train_mode { TRAIN_SYNC, TRAIN_ASYNC };
enum reduction { REDUCE_MEAN, REDUCE_SUM };

struct train {
    int64_t steps; /* the step to end at */
    enum train_mode mode;
    enum optimizer optimizer;
    int64_t seed;
    double learning_rate;
    double lr_decay; /* the rate at schedule step s is learning_rate / (1 + lr_decay * s) */
    double dropout;
    int64_t samples;          /* in one epoch */
    int64_t micro_batches;    /* in flight at once in sync mode */
    int64_t micro_batch_size; /* samples */
    int64_t grads_to_wait;    /* micro-batches in one step */
    int64_t sync_version_tolerance;
    int64_t max_staleness; /* in async mode; -1: no bound */
    bool lr_staleness_modulation;
    enum reduction sparse_reduction;
    int64_t worker_groups; /* each group's share of a step is applied, and counted, on its own */
    int64_t warmup_steps;  /* before this step workers count versions themselves */
    int64_t step_time;     /* ns of computing for one task */
};

/* A dense tensor is one row as wide as all its elements. */
static inline int64_t param_width(const struct param *param)
{
    int64_t width = 1;
    for (int axis = param->table ? 1 : 0; axis < param->rank; axis++)
        width *= param->shape[axis];
    return width;
}

static inline int64_t param_max_rows(const struct param *param)
{
    return param->table ? param->shape[0] : 1;
}

/* The parameter's index, or -1. */
static inline int model_find(const struct model *model, const char *name)
{
    for (size_t i = 0; i < model->params.count; i++)
        if (strcmp(model->params.items[i].name, name) == 0)
            return (int)i;
    return -1;
}

/* How many versions a gradient may lag; -1 for no bound. */
static inline int64_t train_staleness_bound(const struct train *train)
{
    return train->mode == TRAIN_SYNC ? train->sync_version_tolerance : train->max_staleness;
}
