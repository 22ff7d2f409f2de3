/* Some rows of each parameter: what a worker asks for, what it is given, or its gradient. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/model/store.h"

/* A dense tensor is the one row 0. A table's ids may repeat. */
struct rows {
    int64_t version; /* of the values, or of those that a gradient came from; -1 for none */
    int64_t width;
    VEC(int64_t) ids;
    struct buffer values; /* floats, ids.count x width */
};

struct param_values {
    size_t count;
    struct rows *params;
};

struct param_values param_values_create(const struct model *model);
void param_values_free(struct param_values *values);

void rows_clear(struct rows *rows);
/* Appends a row of zeros. Its address holds until the next append. */
float *rows_add(struct rows *rows, int64_t id);

static inline float *rows_at(const struct rows *rows, size_t row)
{
    return (float *)rows->values.data + row * rows->width;
}

/* Appends to each trained table a row of zeros for each sample of the micro-batch. */
void param_values_add_lookups(struct param_values *values, const struct model *model,
                              const struct train *train, int64_t batch);
/* Replaces the rows with what one micro-batch needs of a store that holds the whole model. */
void param_values_read_store(struct param_values *values, struct store *store, int64_t batch);

/*
 * Packs the rows that one of `shards` holds, with their values or without. `owners` has
 * route_param of each parameter; if it is NULL, all rows are packed.
 */
void param_values_pack(const struct param_values *values, const int *owners, int shard, int shards,
                       bool with_values, struct buffer *out);
/* Replaces all the rows, and advances the cursor. Values that were left out are zeros. */
void param_values_unpack(struct param_values *values, const char **cursor);
