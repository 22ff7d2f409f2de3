/* The files of Keras 3: a whole model in a zip, weights in HDF5, and an index of sharded weights.
 * Each sets the stamp's step to the optimizer's count of iterations, if it has one. */
#pragma once
#include "sim/formats/format.h"

extern const struct file_format keras_model_format, keras_weights_format, keras_index_format;

/* Judges by the name. NULL for a file of another kind. A shard counts as weights. */
const struct file_format *keras_format_named(const char *path);
/* For X_00000.weights.h5 this gives X.weights.json, which the caller frees. Else NULL. */
char *keras_index_of_shard(const char *path);
