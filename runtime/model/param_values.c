#include "runtime/model/param_values.h"

#include "runtime/base/wire.h"
#include "runtime/model/data.h"

struct param_values param_values_create(const struct model *model)
{
    struct param_values values = {model->params.count,
                                  xcalloc(model->params.count, sizeof(struct rows))};
    for (size_t i = 0; i < values.count; i++)
        values.params[i] = (struct rows){-1, param_width(&model->params.items[i])};
    return values;
}

void param_values_free(struct param_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        VEC_FREE(&values->params[i].ids);
        buffer_free(&values->params[i].values);
    }
    free(values->params);
    *values = (struct param_values){0};
}

void rows_clear(struct rows *rows)
{
    rows->version = -1;
    rows->ids.count = 0;
    rows->values.size = 0;
}

float *rows_add(struct rows *rows, int64_t id)
{
    size_t size = rows->width * sizeof(float);
    VEC_PUSH(&rows->ids, id);
    return memset(buffer_extend(&rows->values, size), 0, size);
}

void param_values_add_lookups(struct param_values *values, const struct model *model,
                              const struct train *train, int64_t batch)
{
    for (int64_t at = batch; at < batch + train->micro_batch_size; at++) {
        int64_t sample = data_sample_at(train, at);
        for (size_t i = 0; i < values->count; i++) {
            const struct param *param = &model->params.items[i];
            if (param->table && !param->frozen)
                rows_add(&values->params[i], data_row_id(train, param, sample));
        }
    }
}

void param_values_read_store(struct param_values *values, struct store *store, int64_t batch)
{
    for (size_t i = 0; i < values->count; i++)
        rows_clear(&values->params[i]);
    param_values_add_lookups(values, store->model, store->train, batch);
    for (size_t i = 0; i < values->count; i++) {
        const struct param *param = &store->model->params.items[i];
        struct rows *rows = &values->params[i];
        for (size_t row = 0; row < rows->ids.count; row++)
            store_read_row(store, i, rows->ids.items[row], rows_at(rows, row));
        if (!param->table && !param->frozen)
            memcpy(rows_add(rows, 0), store->tensors[i].values, rows->width * sizeof(float));
    }
}

void param_values_pack(const struct param_values *values, const int *owners, int shard, int shards,
                       bool with_values, struct buffer *out)
{
    wire_put_number(out, with_values);
    for (size_t i = 0; i < values->count; i++) {
        const struct rows *rows = &values->params[i];
        wire_put_number(out, rows->version);
        for (size_t row = 0; row < rows->ids.count; row++) {
            int64_t id = rows->ids.items[row];
            if (owners && route_row(owners[i], id, shards) != shard)
                continue;
            wire_put_number(out, id);
            if (with_values)
                wire_put(out, rows_at(rows, row), rows->width * sizeof(float));
        }
        wire_put_number(out, -1);
    }
}

void param_values_unpack(struct param_values *values, const char **cursor)
{
    bool with_values = wire_take_number(cursor);
    for (size_t i = 0; i < values->count; i++) {
        struct rows *rows = &values->params[i];
        size_t size = rows->width * sizeof(float);
        rows_clear(rows);
        rows->version = wire_take_number(cursor);
        for (int64_t id; (id = wire_take_number(cursor)) >= 0;) {
            float *row = rows_add(rows, id);
            if (with_values)
                memcpy(row, wire_take(cursor, size), size);
        }
    }
}
