/* The harness's own view of training state. It shares no code with saving and loading. */
#pragma once
#include "sim/history/record.h"

static inline size_t observed_size(const struct model *model)
{
    return sizeof(struct observed) + model->params.count * sizeof(struct param_state);
}

/* The digest of one row of an array. `key` is the row's id, so that rows cannot trade places. */
uint64_t observe_row(const float *array, int64_t row, int64_t width, uint64_t key);

/* `out` is zeroed. Without `digests`, only counters are taken. */
void observe_store(const struct store *store, bool digests, struct observed *out);
/* Takes each parameter's version, and each dense tensor's digest. */
void observe_weights(const struct param_values *weights, const struct model *model, bool digests,
                     struct observed *out);
