/* A made-up click log. Everything about a sample follows from train.seed and its number. */
#pragma once
#include "runtime/model/model.h"

enum { DATA_FEATURES = 4 };

/*
 * The sample at a position of the stream, which is shuffled anew each epoch. Positions below 0
 * give held-out samples, for evaluation.
 */
int64_t data_sample_at(const struct train *train, int64_t position);

void data_features(const struct train *train, int64_t sample, float features[DATA_FEATURES]);
/* The row of an embedding table that the sample looks up. */
int64_t data_row_id(const struct train *train, const struct param *table, int64_t sample);
bool data_clicked(const struct model *model, const struct train *train, int64_t sample);
