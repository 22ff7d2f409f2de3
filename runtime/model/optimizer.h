/* The update rules of PyTorch's SGD, SGD with momentum 0.9, Adagrad and Adam, at their defaults. */
#pragma once
#include "runtime/model/model.h"

int optimizer_slot_count(enum optimizer optimizer);
const char *optimizer_slot_name(enum optimizer optimizer, int slot);

/* One update of one parameter, worked out once for all its rows. */
struct optimizer_step {
    enum optimizer optimizer;
    float rate;
    float second_moment_correction;
};

/* `count` is the number of this update for the parameter, from 1. */
struct optimizer_step optimizer_prepare(enum optimizer optimizer, double rate, int64_t count);
void optimizer_apply(const struct optimizer_step *step, float *values,
                     float *const slots[MAX_SLOTS], const float *gradient, int64_t width);

static inline double scheduled_rate(const struct train *train, int64_t schedule_step)
{
    return train->learning_rate / (1 + train->lr_decay * (double)schedule_step);
}
