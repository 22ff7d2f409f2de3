/* One shard of the training state: values, optimizer slots, versions and progress. */
#pragma once
#include "runtime/base/pages.h"
#include "runtime/model/progress.h"
#include "runtime/model/routing.h"

/* The pieces of state that a protocol may save and restore, as a mask. */
enum state_item {
    STATE_DENSE = 1 << 0,
    STATE_TABLES = 1 << 1,
    STATE_OPTIMIZER = 1 << 2, /* slots and optimizer_steps of the dense tensors and tables */
    STATE_VERSIONS = 1 << 3,
    STATE_STEP = 1 << 4,
    STATE_SCHEDULE = 1 << 5,
    STATE_DATA = 1 << 6,
    STATE_GENERATOR = 1 << 7,
    STATE_ALL = (1 << 8) - 1,
    STATE_WEIGHTS = STATE_DENSE | STATE_TABLES,
    STATE_COUNTERS = STATE_STEP | STATE_SCHEDULE | STATE_DATA | STATE_GENERATOR,

    /*
     * In a mask, STATE_OPTIMIZER and STATE_VERSIONS apply only to the weights that it names. These
     * two bits name weights for that purpose without including their values.
     */
    STATE_FOR_DENSE = 1 << 8,
    STATE_FOR_TABLES = 1 << 9,
};

/* A hash table from id to row. It covers the first `rows` rows, and a lookup adds any others. */
struct row_index {
    uint32_t *buckets; /* row + 1, or 0 for none */
    int64_t capacity, rows;
    int64_t stride; /* once every id can have a bucket to itself, that is id / stride; before, 0 */
};

/* The arrays have room for every row that the parameter can have; untouched pages cost nothing. */
struct tensor {
    int owner;   /* see route_param */
    bool held;   /* this shard has it, or some of its rows */
    int source;  /* which checkpoint of this restore gave its values, counted from 1; 0 for none */
    int loading; /* the last checkpoint that gave any part of it, also from 1 */
    unsigned loaded; /* the parts that checkpoint `loading` gave; see param_parts */
    int64_t version;
    int64_t optimizer_steps;
    int64_t width;
    int64_t rows;  /* a dense tensor has one */
    int64_t *ids;  /* a table's, in the order of its rows */
    float *values; /* rows x width */
    int slot_count;
    float *slots[MAX_SLOTS]; /* each rows x width */
    struct row_index index;
    uint64_t *changed_rows, *changed_words; /* NULL unless they are tracked; see changes.h */
};

struct store {
    const struct model *model;
    const struct train *train;
    struct partition partition;
    struct progress progress;
    struct tensor *tensors; /* one for each parameter of the model */
    int source;             /* the checkpoint being loaded, counted from 1 */
    unsigned loaded;        /* the state items that loading has supplied */
    void *memory;
    size_t memory_size;
    size_t dense_size; /* the dense tensors and their slots come first, and take this much */
    struct pager pager;
    bool owns_memory;
};

size_t store_memory_size(const struct model *model, const struct train *train,
                         struct partition partition);

/* `memory` is store_memory_size page-aligned bytes, or NULL to map some. It starts cleared. */
struct store *store_create(const struct model *model, const struct train *train,
                           struct partition partition, void *memory);
void store_destroy(struct store *store);

/* Forgets everything that was loaded or trained. Dense values are undefined until initialised. */
void store_clear(struct store *store);
/* Gives a parameter its first values, which depend only on the seed, its name and row ids. */
void store_initialise(struct store *store, int param);
void store_reset_optimizer(struct store *store, int param);
/* Both stores have the same model and partition. */
void store_copy(struct store *to, const struct store *from);
/* Says that a table is about to have this many rows, which may then go on huge pages. */
void store_expect_rows(struct store *store, int param, int64_t rows);
/* The same, and faults those pages in now. */
void store_fault_rows(struct store *store, int param, int64_t rows);

/*
 * Call before loading `parts` of a parameter, which may come in any order. The first call for the
 * current source drops what an earlier source gave it. Until they are loaded, its version is then
 * -1, and its optimizer_steps and a dense tensor's slots are 0.
 */
void store_begin_loading(struct store *store, int param, unsigned parts);
/* Call after appending rows from `first` on. Parts that are not in `parts` get initial values. */
void store_complete_rows(struct store *store, int param, int64_t first, unsigned parts);

/* Copies the items of `from` that the mask names. */
void progress_assign(struct progress *to, const struct progress *from, unsigned items);

static inline bool store_owns_row(const struct store *store, int param, int64_t id)
{
    const struct tensor *tensor = &store->tensors[param];
    return tensor->owner == EVERY_SHARD ? id % store->partition.shards == store->partition.shard
                                        : tensor->held;
}

/* For a short row of a usual size, a call to memcpy would cost more than the copy. */
static inline void copy_row(void *to, const void *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size % 32 || size > 256)
        memcpy(to, from, size);
    else
        for (size_t at = 0; at < size; at += 32)
            memcpy((char *)to + at, (const char *)from + at, 32);
}

/* Starts to fetch a row into the cache. The processor finds the rest of a long one by itself. */
static inline void prefetch_row(const char *row, size_t size)
{
    for (size_t at = 0; at < size && at < 256; at += 64)
        __builtin_prefetch(row + at);
}

static inline unsigned param_item(const struct param *param)
{
    return param->table ? STATE_TABLES : STATE_DENSE;
}

static inline unsigned param_for_item(const struct param *param)
{
    return param->table ? STATE_FOR_TABLES : STATE_FOR_DENSE;
}

/* What a mask takes of a parameter: its values (param_item), STATE_OPTIMIZER and STATE_VERSIONS. */
static inline unsigned param_parts(const struct param *param, unsigned items)
{
    bool named = items & (param_item(param) | param_for_item(param));
    return named ? items & (param_item(param) | STATE_OPTIMIZER | STATE_VERSIONS) : 0;
}

/* The row that holds `id`, or -1. A loader may append rows itself, and raise tensor->rows. */
int64_t store_find_row(struct store *store, int param, int64_t id);
/* As store_find_row for each of many ids, but faster. An id outside the table is not found. */
void store_find_rows(struct store *store, int param, const int64_t *ids, int64_t count,
                     int64_t *rows);
/* The row that holds `id`, made with its first values if need be. */
int64_t store_make_row(struct store *store, int param, int64_t id);
/* The row's values, or its first values if it does not exist; it is not made. */
void store_read_row(struct store *store, int param, int64_t id, float *values);
