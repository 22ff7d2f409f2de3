#include "sim/check/reference.h"

#include "runtime/base/rng.h"
#include "runtime/model/network.h"
#include "runtime/model/optimizer.h"

struct store *reference_create(const struct model *model, const struct train *train, int64_t step)
{
    struct store *store = store_create(model, train, WHOLE_MODEL, NULL);
    for (size_t i = 0; i < model->params.count; i++)
        store_initialise(store, i);
    store->progress = progress_at(train, step);
    return store;
}

static int64_t row_of(struct store *store, int param, int64_t id)
{
    return store->model->params.items[param].table ? store_make_row(store, param, id) : 0;
}

static void descend(struct store *store, int param, const struct param_values *gradients,
                    int64_t count)
{
    const struct train *train = store->train;
    struct tensor *tensor = &store->tensors[param];
    for (int64_t i = 0; i < count; i++)
        VEC_EACH (id, &gradients[i].params[param].ids)
            row_of(store, param, *id);
    AUTO_FREE float *sums = xcalloc(tensor->rows * tensor->width, sizeof *sums);
    AUTO_FREE bool *touched = xcalloc(tensor->rows, sizeof *touched);
    for (int64_t i = 0; i < count; i++) {
        const struct rows *rows = &gradients[i].params[param];
        for (size_t term = 0; term < rows->ids.count; term++) {
            int64_t row = row_of(store, param, rows->ids.items[term]);
            touched[row] = true;
            for (int64_t column = 0; column < tensor->width; column++)
                sums[row * tensor->width + column] += rows_at(rows, term)[column];
        }
    }
    bool summed = store->model->params.items[param].table && train->sparse_reduction == REDUCE_SUM;
    struct optimizer_step step =
        optimizer_prepare(train->optimizer, scheduled_rate(train, store->progress.schedule_step),
                          ++tensor->optimizer_steps);
    for (int64_t row = 0; row < tensor->rows; row++) {
        int64_t start = row * tensor->width;
        if (!touched[row])
            continue;
        for (int64_t column = 0; column < tensor->width; column++)
            sums[start + column] /= summed ? 1.0F : (float)count;
        float *slots[MAX_SLOTS] = {0};
        for (int slot = 0; slot < tensor->slot_count; slot++)
            slots[slot] = tensor->slots[slot] + start;
        optimizer_apply(&step, tensor->values + start, slots, sums + start, tensor->width);
    }
}

double reference_step(struct store *store)
{
    const struct model *model = store->model;
    const struct train *train = store->train;
    struct progress *progress = &store->progress;
    AUTO(param_values_free) struct param_values weights = param_values_create(model);
    AUTO_FREE struct param_values *gradients = xcalloc(train->grads_to_wait, sizeof *gradients);
    double loss = 0;
    for (int64_t i = 0; i < train->grads_to_wait; i++) {
        struct micro_batch batch = {progress->data.next, progress->generator};
        gradients[i] = param_values_create(model);
        param_values_read_store(&weights, store, batch.position);
        loss += network_run(model, train, &weights, &batch, &gradients[i]);
        data_mark_done(&progress->data, batch.position, train);
    }
    int64_t share = train->grads_to_wait / train->worker_groups;
    for (int64_t group = 0; group < train->worker_groups; group++)
        for (size_t param = 0; param < model->params.count; param++)
            if (!model->params.items[param].frozen)
                descend(store, param, gradients + group * share, share);
    progress->step++;
    progress->schedule_step++;
    rng_next(&progress->generator);
    for (int64_t i = 0; i < train->grads_to_wait; i++)
        param_values_free(&gradients[i]);
    return loss / (double)train->grads_to_wait;
}
