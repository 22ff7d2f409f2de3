#include "runtime/model/transfer.h"

#include "runtime/base/wire.h"

struct packed_store {
    int64_t items, optimizer;
    struct progress progress;
};

/* This follows the parameter's name. Then each row is an id and its arrays; the id -1 ends it. */
struct packed_param {
    uint32_t parts, table;
    int64_t width, max_rows, slots, version, optimizer_steps;
};

static void pack_param(const struct store *store, int param, unsigned parts, struct partition to,
                       struct buffer *out)
{
    const struct param *spec = &store->model->params.items[param];
    const struct tensor *tensor = &store->tensors[param];
    int owner = route_param(store->model, param, to.routing, to.shards);
    if (owner != EVERY_SHARD && owner != to.shard)
        return;
    int slots = parts & STATE_OPTIMIZER ? tensor->slot_count : 0;
    struct packed_param header = {
        parts, spec->table,     tensor->width,          param_max_rows(spec),
        slots, tensor->version, tensor->optimizer_steps};
    wire_put_text(out, spec->name);
    wire_put(out, &header, sizeof header);
    bool has_rows = parts & (STATE_WEIGHTS | STATE_OPTIMIZER);
    for (int64_t row = 0; has_rows && row < tensor->rows; row++) {
        int64_t id = spec->table ? tensor->ids[row] : 0;
        if (route_row(owner, id, to.shards) != to.shard)
            continue;
        wire_put_number(out, id);
        if (parts & STATE_WEIGHTS)
            wire_put(out, tensor->values + row * tensor->width, tensor->width * sizeof(float));
        for (int slot = 0; slot < header.slots; slot++)
            wire_put(out, tensor->slots[slot] + row * tensor->width, tensor->width * sizeof(float));
    }
    wire_put_number(out, -1);
}

void store_pack(const struct store *store, unsigned items, bool only_loaded, struct partition to,
                struct buffer *out)
{
    struct packed_store header = {items & (only_loaded ? store->loaded : STATE_ALL),
                                  store->train->optimizer, store->progress};
    wire_put(out, &header, sizeof header);
    for (size_t i = 0; i < store->model->params.count; i++) {
        unsigned parts = param_parts(&store->model->params.items[i], items);
        if (only_loaded)
            parts &= store->tensors[i].loaded;
        if (store->tensors[i].held && parts)
            pack_param(store, i, parts, to, out);
    }
    wire_put_text(out, "");
}

/* Gives the parts that the parameter takes of these rows. `param` may be -1. */
static unsigned begin_param(struct store *store, int param, const struct packed_param *header,
                            unsigned items)
{
    if (param < 0)
        return 0;
    const struct param *spec = &store->model->params.items[param];
    struct tensor *tensor = &store->tensors[param];
    unsigned parts = param_parts(spec, items) & header->parts;
    if (!parts || spec->table != header->table || tensor->width != header->width ||
        param_max_rows(spec) != header->max_rows)
        return 0;
    store_begin_loading(store, param, parts);
    if (parts & STATE_VERSIONS)
        tensor->version = header->version;
    if (parts & STATE_OPTIMIZER)
        tensor->optimizer_steps = header->optimizer_steps;
    return parts;
}

static void unpack_row(struct store *store, int param, int64_t id, const char *cursor,
                       const struct packed_param *header, unsigned parts)
{
    struct tensor *tensor = &store->tensors[param];
    size_t size = tensor->width * sizeof(float);
    int64_t row = store->model->params.items[param].table ? store_make_row(store, param, id) : 0;
    if (header->parts & STATE_WEIGHTS) {
        const void *values = wire_take(&cursor, size);
        if (parts & STATE_WEIGHTS)
            memcpy(tensor->values + row * tensor->width, values, size);
    }
    for (int slot = 0; parts & STATE_OPTIMIZER && slot < tensor->slot_count; slot++) {
        if (slot < header->slots)
            memcpy(tensor->slots[slot] + row * tensor->width, wire_take(&cursor, size), size);
        else
            memset(tensor->slots[slot] + row * tensor->width, 0, size);
    }
}

void store_unpack(struct store *store, unsigned items, const char *packed)
{
    const struct packed_store *whole = wire_take(&packed, sizeof *whole);
    if (whole->optimizer != store->train->optimizer)
        items &= ~STATE_OPTIMIZER;
    progress_assign(&store->progress, &whole->progress, items & whole->items);
    store->loaded |= items & whole->items;
    for (const char *name; *(name = wire_take_text(&packed));) {
        const struct packed_param *header = wire_take(&packed, sizeof *header);
        int param = model_find(store->model, name);
        unsigned parts = begin_param(store, param, header, items);
        size_t arrays = header->slots + (header->parts & STATE_WEIGHTS ? 1 : 0);
        size_t row_size = arrays * wire_padded(header->width * sizeof(float));
        for (int64_t id; (id = wire_take_number(&packed)) >= 0; packed += row_size)
            if (parts & (STATE_WEIGHTS | STATE_OPTIMIZER))
                unpack_row(store, param, id, packed, header, parts);
    }
}
