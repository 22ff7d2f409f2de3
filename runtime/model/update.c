#include "runtime/model/update.h"

#include "runtime/base/rng.h"
#include "runtime/model/changes.h"
#include "runtime/model/optimizer.h"

struct term {
    int64_t id;
    size_t order;
    const float *values;
};

static int by_batch(const void *left, const void *right)
{
    const struct gradient *a = left;
    const struct gradient *b = right;
    return COMPARE(a->batch, b->batch) ?: COMPARE(a->ticket, b->ticket);
}

static int by_id(const void *left, const void *right)
{
    const struct term *a = left;
    const struct term *b = right;
    return COMPARE(a->id, b->id) ?: COMPARE(a->order, b->order);
}

static void apply_to_row(struct store *store, int param, const struct optimizer_step *step,
                         int64_t id, const float *gradient)
{
    struct tensor *tensor = &store->tensors[param];
    int64_t row = store->model->params.items[param].table ? store_make_row(store, param, id) : 0;
    float *slots[MAX_SLOTS] = {0};
    for (int slot = 0; slot < tensor->slot_count; slot++)
        slots[slot] = tensor->slots[slot] + row * tensor->width;
    optimizer_apply(step, tensor->values + row * tensor->width, slots, gradient, tensor->width);
    changes_mark(tensor, row);
}

static void update_param(struct store *store, int param, const struct gradient *gradients,
                         size_t count, double rate)
{
    struct tensor *tensor = &store->tensors[param];
    AUTO_FREE VEC(struct term) terms = {0};
    for (size_t i = 0; i < count; i++) {
        const struct rows *rows = &gradients[i].values.params[param];
        for (size_t row = 0; row < rows->ids.count; row++)
            VEC_PUSH(&terms, {rows->ids.items[row], terms.count, rows_at(rows, row)});
    }
    VEC_SORT(&terms, by_id);

    bool mean =
        !store->model->params.items[param].table || store->train->sparse_reduction == REDUCE_MEAN;
    struct optimizer_step step =
        optimizer_prepare(store->train->optimizer, rate, ++tensor->optimizer_steps);
    AUTO_FREE float *sum = xmalloc(tensor->width * sizeof *sum);
    for (size_t at = 0; at < terms.count;) {
        int64_t id = terms.items[at].id;
        memset(sum, 0, tensor->width * sizeof *sum);
        for (; at < terms.count && terms.items[at].id == id; at++)
            for (int64_t i = 0; i < tensor->width; i++)
                sum[i] += terms.items[at].values[i];
        for (int64_t i = 0; mean && i < tensor->width; i++)
            sum[i] /= (float)count;
        apply_to_row(store, param, &step, id, sum);
    }
}

void update_apply(struct store *store, struct gradient *gradients, size_t count)
{
    const struct train *train = store->train;
    struct progress *progress = &store->progress;
    qsort(gradients, count, sizeof *gradients, by_batch);
    size_t share = count / train->worker_groups;
    for (const struct gradient *group = gradients; group < gradients + count; group += share) {
        double rate = scheduled_rate(train, progress->schedule_step) * group[share - 1].lr_scale;
        for (size_t param = 0; param < store->model->params.count; param++) {
            if (!store->tensors[param].held)
                continue;
            if (!store->model->params.items[param].frozen)
                update_param(store, param, group, share, rate);
            store->tensors[param].version++;
        }
    }
    for (size_t i = 0; i < count; i++)
        data_mark_done(&progress->data, gradients[i].batch, train);
    progress->step++;
    progress->schedule_step++;
    rng_next(&progress->generator);
}
