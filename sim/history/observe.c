#include "sim/history/observe.h"

#include <xxhash.h>

uint64_t observe_row(const float *array, int64_t row, int64_t width, uint64_t key)
{
    return XXH3_64bits_withSeed(array + row * width, width * sizeof *array, key);
}

void observe_store(const struct store *store, bool digests, struct observed *out)
{
    out->progress = store->progress;
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct tensor *tensor = &store->tensors[i];
        struct param_state *state = &out->params[i];
        if (!tensor->held)
            continue;
        state->held = true;
        state->rows = tensor->rows;
        state->version = tensor->version;
        state->optimizer_steps = tensor->optimizer_steps;
        for (int64_t row = 0; digests && row < tensor->rows; row++) {
            uint64_t id = tensor->ids ? tensor->ids[row] : 0;
            state->values += observe_row(tensor->values, row, tensor->width, id);
            for (int slot = 0; slot < tensor->slot_count; slot++)
                state->slots +=
                    observe_row(tensor->slots[slot], row, tensor->width, id * MAX_SLOTS + slot);
        }
    }
}

void observe_weights(const struct param_values *weights, const struct model *model, bool digests,
                     struct observed *out)
{
    for (size_t i = 0; i < weights->count; i++) {
        const struct rows *rows = &weights->params[i];
        out->params[i].held = rows->ids.count > 0;
        out->params[i].version = rows->version;
        if (digests && rows->ids.count > 0 && !model->params.items[i].table)
            out->params[i].values = observe_row(rows_at(rows, 0), 0, rows->width, 0);
    }
}
