#include "runtime/model/transfer.h"

#include "runtime/base/wire.h"

struct packed_store {
    int64_t items, optimizer;
    struct progress progress;
};

/* Follows its name. Then come rows, each an id, values and slots, until the id -1. */
struct packed_param {
    int64_t table, width, max_rows, slots, version, optimizer_steps;
};

static void pack_param(const struct store *store, int param, unsigned items, struct partition to,
                       struct buffer *out)
{
    const struct param *spec = &store->model->params.items[param];
    const struct tensor *tensor = &store->tensors[param];
    int owner = route_param(store->model, param, to.routing, to.shards);
    if (owner != EVERY_SHARD && owner != to.shard)
        return;
    struct packed_param header = {
        spec->table,          tensor->width,
        param_max_rows(spec), items & STATE_OPTIMIZER ? tensor->slot_count : 0,
        tensor->version,      tensor->optimizer_steps};
    wire_put_text(out, spec->name);
    wire_put(out, &header, sizeof header);
    for (int64_t row = 0; row < tensor->rows; row++) {
        int64_t id = spec->table ? tensor->ids[row] : 0;
        if (route_row(owner, id, to.shards) != to.shard)
            continue;
        wire_put_number(out, id);
        wire_put(out, tensor->values + row * tensor->width, tensor->width * sizeof(float));
        for (int slot = 0; slot < header.slots; slot++)
            wire_put(out, tensor->slots[slot] + row * tensor->width, tensor->width * sizeof(float));
    }
    wire_put_number(out, -1);
}

void store_pack(const struct store *store, unsigned items, bool only_loaded, struct partition to,
                struct buffer *out)
{
    if (only_loaded)
        items &= store->loaded;
    struct packed_store header = {items, store->train->optimizer, store->progress};
    wire_put(out, &header, sizeof header);
    for (size_t i = 0; i < store->model->params.count; i++)
        if (store->tensors[i].held && items & param_item(&store->model->params.items[i]) &&
            (store->tensors[i].source || !only_loaded))
            pack_param(store, i, items, to, out);
    wire_put_text(out, "");
}

/* The parameter that takes these rows, or -1. */
static int begin_param(struct store *store, const char *name, const struct packed_param *header,
                       unsigned items)
{
    int param = model_find(store->model, name);
    if (param < 0)
        return -1;
    const struct param *spec = &store->model->params.items[param];
    struct tensor *tensor = &store->tensors[param];
    if (!(items & param_item(spec)) || spec->table != header->table ||
        tensor->width != header->width || param_max_rows(spec) != header->max_rows)
        return -1;
    store_begin_loading(store, param);
    if (items & STATE_VERSIONS)
        tensor->version = header->version;
    if (items & STATE_OPTIMIZER)
        tensor->optimizer_steps = header->optimizer_steps;
    return param;
}

static void unpack_row(struct store *store, int param, int64_t id, const char *cursor, int slots)
{
    struct tensor *tensor = &store->tensors[param];
    size_t size = tensor->width * sizeof(float);
    int64_t row = store->model->params.items[param].table ? store_make_row(store, param, id) : 0;
    memcpy(tensor->values + row * tensor->width, wire_take(&cursor, size), size);
    for (int slot = 0; slot < tensor->slot_count; slot++) {
        if (slot < slots)
            memcpy(tensor->slots[slot] + row * tensor->width, wire_take(&cursor, size), size);
        else
            memset(tensor->slots[slot] + row * tensor->width, 0, size);
    }
}

void store_unpack(struct store *store, unsigned items, const char *packed)
{
    const struct packed_store *whole = wire_take(&packed, sizeof *whole);
    items &= whole->items;
    if (whole->optimizer != store->train->optimizer)
        items &= ~STATE_OPTIMIZER;
    progress_assign(&store->progress, &whole->progress, items);
    store->loaded |= items;
    for (const char *name; *(name = wire_take_text(&packed));) {
        const struct packed_param *header = wire_take(&packed, sizeof *header);
        int param = begin_param(store, name, header, items);
        size_t row_size = (1 + header->slots) * wire_padded(header->width * sizeof(float));
        for (int64_t id; (id = wire_take_number(&packed)) >= 0; packed += row_size)
            if (param >= 0)
                unpack_row(store, param, id, packed, items & STATE_OPTIMIZER ? header->slots : 0);
    }
}
