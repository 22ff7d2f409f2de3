#include "runtime/model/store.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/heap.h"
#include "runtime/base/rng.h"
#include "runtime/model/optimizer.h"

/* Small arrays share pages, which are slow to fault in; large ones are aligned for O_DIRECT. */
static void *place_array(char *memory, size_t *used, size_t size)
{
    size_t alignment = size >= 65536 ? 4096 : 64;
    size_t start = (*used + alignment - 1) / alignment * alignment;
    *used = start + size;
    return memory ? memory + start : NULL;
}

static void place_tensor(struct store *store, int index, char *memory, size_t *used)
{
    const struct param *param = &store->model->params.items[index];
    struct tensor *tensor = &store->tensors[index];
    tensor->owner =
        route_param(store->model, index, store->partition.routing, store->partition.shards);
    tensor->held = tensor->owner == EVERY_SHARD || tensor->owner == store->partition.shard;
    tensor->width = param_width(param);
    tensor->slot_count = param->frozen ? 0 : optimizer_slot_count(store->train->optimizer);
    if (!tensor->held)
        return;
    size_t rows = param_max_rows(param);
    if (param->table)
        tensor->ids = place_array(memory, used, rows * sizeof *tensor->ids);
    tensor->values = place_array(memory, used, rows * tensor->width * sizeof(float));
    for (int slot = 0; slot < tensor->slot_count; slot++)
        tensor->slots[slot] = place_array(memory, used, rows * tensor->width * sizeof(float));
}

/* Places the store's arrays in `memory`, which may be NULL, and gives the bytes that they take. */
static size_t lay_out(struct store *store, char *memory)
{
    size_t used = 0;
    for (size_t i = 0; i < store->model->params.count; i++)
        if (!store->model->params.items[i].table)
            place_tensor(store, i, memory, &used);
    store->dense_size = used;
    for (size_t i = 0; i < store->model->params.count; i++)
        if (store->model->params.items[i].table)
            place_tensor(store, i, memory, &used);
    return used + 1;
}

size_t store_memory_size(const struct model *model, const struct train *train,
                         struct partition partition)
{
    struct store store = {model, train, partition,
                          .tensors = xcalloc(model->params.count, sizeof(struct tensor))};
    size_t size = lay_out(&store, NULL);
    free(store.tensors);
    return size;
}

/* A mapping costs more than a small store's work, and would outlive a heap that is discarded. */
static bool needs_mapping(const struct store *store)
{
    return store->memory_size >= HUGE_PAGE / 2 && !heap_in_use();
}

struct store *store_create(const struct model *model, const struct train *train,
                           struct partition partition, void *memory)
{
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){model, train, partition,
                            .tensors = xcalloc(model->params.count, sizeof(struct tensor))};
    store->memory_size = lay_out(store, NULL);
    store->owns_memory = !memory;
    if (!memory && !needs_mapping(store))
        memory = xcalloc(1, store->memory_size);
    if (!memory && !(memory = pages_map(-1, store->memory_size)))
        die("cannot map %zu bytes for the model: %s", store->memory_size, strerror(errno));
    store->memory = memory;
    lay_out(store, memory);
    pager_open(&store->pager, memory, store->memory_size);
    pager_expect(&store->pager, memory, store->dense_size);
    store_clear(store);
    return store;
}

static void drop_index(struct tensor *tensor)
{
    free(tensor->index.buckets);
    tensor->index = (struct row_index){0};
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->model->params.count; i++)
        drop_index(&store->tensors[i]);
    if (store->owns_memory && !needs_mapping(store))
        free(store->memory);
    else if (store->owns_memory && munmap(store->memory, store->memory_size) < 0)
        die("cannot unmap the model: %s", strerror(errno));
    pager_close(&store->pager);
    free(store->tensors);
    free(store);
}

static void clear_tensor(struct store *store, int param)
{
    struct tensor *tensor = &store->tensors[param];
    drop_index(tensor);
    tensor->rows = tensor->held && !store->model->params.items[param].table;
    tensor->source = tensor->loading = 0;
    tensor->loaded = 0;
    tensor->version = -1;
    tensor->optimizer_steps = 0;
}

void store_clear(struct store *store)
{
    for (size_t i = 0; i < store->model->params.count; i++)
        clear_tensor(store, i);
    store->progress = (struct progress){0};
    store->source = 1;
    store->loaded = 0;
}

static void first_values(const struct store *store, int param, int64_t id, float *values)
{
    const struct param *spec = &store->model->params.items[param];
    int64_t width = store->tensors[param].width;
    /* A matrix is scaled by its inputs, so that deep and wide models still learn. */
    int64_t inputs = spec->table || spec->rank < 2 ? 100 : width / spec->shape[spec->rank - 1];
    float scale = 1.0F / sqrtf((float)inputs);
    uint64_t state =
        rng_derive(XXH3_64bits_withSeed(spec->name, strlen(spec->name), store->train->seed), id);
    for (int64_t i = 0; i < width; i++)
        values[i] = scale * (float)(2 * rng_unit(&state) - 1);
}

static void zero_slots(struct tensor *tensor, int64_t first_row, int64_t rows)
{
    for (int slot = 0; slot < tensor->slot_count && rows > 0; slot++)
        memset(tensor->slots[slot] + first_row * tensor->width, 0,
               rows * tensor->width * sizeof(float));
}

void store_reset_optimizer(struct store *store, int param)
{
    struct tensor *tensor = &store->tensors[param];
    tensor->optimizer_steps = 0;
    zero_slots(tensor, 0, tensor->rows);
}

void store_begin_loading(struct store *store, int param, unsigned parts)
{
    struct tensor *tensor = &store->tensors[param];
    if (tensor->loading != store->source) {
        clear_tensor(store, param);
        if (!(parts & STATE_OPTIMIZER))
            store_reset_optimizer(store, param);
    }
    tensor->loading = store->source;
    tensor->loaded |= parts;
    if (parts & STATE_WEIGHTS)
        tensor->source = store->source;
}

void store_complete_rows(struct store *store, int param, int64_t first, unsigned parts)
{
    struct tensor *tensor = &store->tensors[param];
    for (int64_t row = first; !(parts & STATE_TABLES) && row < tensor->rows; row++)
        first_values(store, param, tensor->ids[row], tensor->values + row * tensor->width);
    if (!(parts & STATE_OPTIMIZER))
        zero_slots(tensor, first, tensor->rows - first);
}

/* Calls `visit` with the first `rows` rows of each of the tensor's arrays. */
static void each_array(struct store *store, const struct tensor *tensor, int64_t rows,
                       void (*visit)(struct pager *pager, const void *start, size_t size))
{
    size_t size = rows * tensor->width * sizeof(float);
    if (tensor->ids)
        visit(&store->pager, tensor->ids, rows * sizeof *tensor->ids);
    visit(&store->pager, tensor->values, size);
    for (int slot = 0; slot < tensor->slot_count; slot++)
        visit(&store->pager, tensor->slots[slot], size);
}

void store_expect_rows(struct store *store, int param, int64_t rows)
{
    each_array(store, &store->tensors[param], rows, pager_expect);
}

void store_fault_rows(struct store *store, int param, int64_t rows)
{
    store_expect_rows(store, param, rows);
    each_array(store, &store->tensors[param], rows, pager_fault);
}

void store_initialise(struct store *store, int param)
{
    const struct param *spec = &store->model->params.items[param];
    struct tensor *tensor = &store->tensors[param];
    clear_tensor(store, param);
    if (!tensor->held)
        return;
    int shards = tensor->owner == EVERY_SHARD ? store->partition.shards : 1;
    store_fault_rows(store, param, spec->table ? spec->prefill / shards : 1);
    if (!spec->table)
        first_values(store, param, 0, tensor->values);
    store_reset_optimizer(store, param);
    for (int64_t id = 0; id < spec->prefill; id++)
        if (store_owns_row(store, param, id))
            store_make_row(store, param, id);
}

void store_copy(struct store *to, const struct store *from)
{
    for (size_t i = 0; i < from->model->params.count; i++)
        store_fault_rows(to, i, from->tensors[i].rows);
    to->progress = from->progress;
    /* One memcpy serves for all, since the C library bypasses the cache for a large one. */
    memcpy(to->memory, from->memory, from->dense_size);
    for (size_t i = 0; i < from->model->params.count; i++) {
        const struct tensor *source = &from->tensors[i];
        struct tensor *target = &to->tensors[i];
        drop_index(target);
        target->version = source->version;
        target->optimizer_steps = source->optimizer_steps;
        target->rows = source->rows;
        if (!source->ids)
            continue;
        size_t bytes = source->rows * source->width * sizeof(float);
        memcpy(target->ids, source->ids, source->rows * sizeof *source->ids);
        memcpy(target->values, source->values, bytes);
        for (int slot = 0; slot < source->slot_count; slot++)
            memcpy(target->slots[slot], source->slots[slot], bytes);
    }
}

void progress_assign(struct progress *to, const struct progress *from, unsigned items)
{
    if (items & STATE_STEP)
        to->step = from->step;
    if (items & STATE_SCHEDULE)
        to->schedule_step = from->schedule_step;
    if (items & STATE_DATA)
        to->data = from->data;
    if (items & STATE_GENERATOR)
        to->generator = from->generator;
}

/* Where the search for `id` starts. */
static uint64_t home_bucket(const struct row_index *index, int64_t id)
{
    uint64_t state = id;
    return (index->stride ? state / index->stride : rng_next(&state)) & (index->capacity - 1);
}

static uint64_t next_bucket(const struct row_index *index, uint64_t at)
{
    return (at + 1) & (index->capacity - 1);
}

/* A table that is filling up needs no hash: its index is then smaller, and is built in order. */
static void grow_index(struct store *store, int param)
{
    struct tensor *tensor = &store->tensors[param];
    int64_t capacity = 64;
    while (2 * tensor->rows >= capacity)
        capacity *= 2;
    int64_t stride = tensor->owner == EVERY_SHARD ? store->partition.shards : 1;
    int64_t ids = store->model->params.items[param].shape[0] / stride + 1;
    drop_index(tensor);
    tensor->index = (struct row_index){xcalloc(capacity, sizeof(uint32_t)), capacity,
                                       .stride = ids <= capacity ? stride : 0};
    pages_fault_all(tensor->index.buckets, MIN(ids, capacity) * sizeof(uint32_t));
}

static void update_index(struct store *store, int param)
{
    enum { LOOK_AHEAD = 16 }; /* in a large table, nearly every bucket misses the cache */
    struct tensor *tensor = &store->tensors[param];
    struct row_index *index = &tensor->index;
    if (2 * tensor->rows >= index->capacity)
        grow_index(store, param);
    for (; index->rows < tensor->rows; index->rows++) {
        const int64_t *id = &tensor->ids[index->rows];
        if (index->rows + LOOK_AHEAD < tensor->rows)
            __builtin_prefetch(&index->buckets[home_bucket(index, id[LOOK_AHEAD])]);
        uint64_t at = home_bucket(index, *id);
        while (index->buckets[at])
            at = next_bucket(index, at);
        index->buckets[at] = index->rows + 1;
    }
}

int64_t store_find_row(struct store *store, int param, int64_t id)
{
    struct tensor *tensor = &store->tensors[param];
    const struct row_index *index = &tensor->index;
    update_index(store, param);
    uint64_t at = home_bucket(index, id);
    while (index->buckets[at] && tensor->ids[index->buckets[at] - 1] != id)
        at = next_bucket(index, at);
    return (int64_t)index->buckets[at] - 1;
}

void store_find_rows(struct store *store, int param, const int64_t *ids, int64_t count,
                     int64_t *rows)
{
    enum { LOOK_AHEAD = 32 };
    const struct tensor *tensor = &store->tensors[param];
    /* A table that was filled in order needs no index, which would cost a pass over it to build. */
    uint64_t stride = tensor->owner == EVERY_SHARD ? store->partition.shards : 1;
    for (int64_t i = 0; i < count; i++) {
        uint64_t in_order = (uint64_t)ids[i] / stride;
        rows[i] = in_order < (uint64_t)tensor->rows ? (int64_t)in_order : -1;
    }
    for (int64_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count && tensor->index.buckets)
            __builtin_prefetch(
                &tensor->index.buckets[home_bucket(&tensor->index, ids[i + LOOK_AHEAD])]);
        if (i + LOOK_AHEAD < count && rows[i + LOOK_AHEAD] >= 0)
            __builtin_prefetch(&tensor->ids[rows[i + LOOK_AHEAD]]);
        if (rows[i] < 0 || tensor->ids[rows[i]] != ids[i])
            rows[i] =
                store_owns_row(store, param, ids[i]) ? store_find_row(store, param, ids[i]) : -1;
    }
}

int64_t store_make_row(struct store *store, int param, int64_t id)
{
    struct tensor *tensor = &store->tensors[param];
    int64_t row = store_find_row(store, param, id);
    if (row >= 0)
        return row;
    row = tensor->rows;
    /* Only a damaged shard, loaded unverified, can fill a table with repeated ids. */
    if (row == param_max_rows(&store->model->params.items[param]))
        die("table %s has more rows than ids", store->model->params.items[param].name);
    tensor->ids[row] = id;
    tensor->rows++;
    store_complete_rows(store, param, row, 0);
    return row;
}

void store_read_row(struct store *store, int param, int64_t id, float *values)
{
    const struct tensor *tensor = &store->tensors[param];
    int64_t row = store_find_row(store, param, id);
    if (row < 0)
        first_values(store, param, id, values);
    else
        memcpy(values, tensor->values + row * tensor->width, tensor->width * sizeof(float));
}
