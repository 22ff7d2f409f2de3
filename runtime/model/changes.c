#include "runtime/model/changes.h"

struct changes *changes_track(struct store *store)
{
    const struct model *model = store->model;
    struct changes *changes = xmalloc(sizeof *changes);
    *changes = (struct changes){store, store_create(model, store->train, store->partition, NULL),
                                xcalloc(model->params.count, sizeof *changes->taken)};
    for (size_t i = 0; i < model->params.count; i++) {
        struct tensor *tensor = &store->tensors[i];
        if (!tensor->ids)
            continue;
        size_t words = param_max_rows(&model->params.items[i]) / 64 + 1;
        tensor->changed_rows = xcalloc(words + words / 64 + 1, sizeof(uint64_t));
        tensor->changed_words = tensor->changed_rows + words;
    }
    return changes;
}

void changes_destroy(struct changes *changes)
{
    for (size_t i = 0; i < changes->store->model->params.count; i++) {
        struct tensor *tensor = &changes->store->tensors[i];
        free(tensor->changed_rows);
        tensor->changed_rows = tensor->changed_words = NULL;
        VEC_FREE(&changes->taken[i]);
    }
    store_destroy(changes->delta);
    free(changes->taken);
    free(changes);
}

/* Clears the word's lowest bit, and gives its number. */
static int pop_bit(uint64_t *word)
{
    int bit = __builtin_ctzll(*word);
    *word &= *word - 1;
    return bit;
}

/* Clears the marks, and appends their rows to `rows` unless that is NULL. */
static void drain_marks(struct tensor *tensor, row_numbers *rows)
{
    /* After a rollback there may be marks beyond the rows that the table has now. */
    int64_t words = tensor->changed_rows ? tensor->changed_words - tensor->changed_rows : 0;
    for (int64_t group = 0; group * 64 < words; group++) {
        while (tensor->changed_words[group]) {
            int64_t word = group * 64 + pop_bit(&tensor->changed_words[group]);
            while (rows && tensor->changed_rows[word])
                VEC_PUSH(rows, word * 64 + pop_bit(&tensor->changed_rows[word]));
            tensor->changed_rows[word] = 0;
        }
    }
}

/* A delta that is still being written may be using `taken`, so that is left alone. */
void changes_forget(struct changes *changes)
{
    for (size_t i = 0; i < changes->store->model->params.count; i++)
        drain_marks(&changes->store->tensors[i], NULL);
    changes->last_was_delta = false;
}

static void gather_rows(void *to, const void *from, size_t row_size, const row_numbers *rows)
{
    enum { LOOK_AHEAD = 16 }; /* changed rows lie far apart, so each misses the cache */
    for (size_t i = 0; i < rows->count; i++) {
        if (i + LOOK_AHEAD < rows->count)
            prefetch_row((const char *)from + rows->items[i + LOOK_AHEAD] * row_size, row_size);
        copy_row((char *)to + i * row_size, (const char *)from + rows->items[i] * row_size,
                 row_size);
    }
}

void changes_refresh(struct changes *changes)
{
    const struct store *store = changes->store;
    memcpy(changes->delta->memory, store->memory, store->dense_size);
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct tensor *from = &store->tensors[i];
        struct tensor *to = &changes->delta->tensors[i];
        size_t row_size = from->width * sizeof(float);
        gather_rows(to->ids, from->ids, sizeof *from->ids, &changes->taken[i]);
        gather_rows(to->values, from->values, row_size, &changes->taken[i]);
        for (int slot = 0; slot < from->slot_count; slot++)
            gather_rows(to->slots[slot], from->slots[slot], row_size, &changes->taken[i]);
    }
}

void changes_take(struct changes *changes, bool cleared)
{
    changes->delta->progress = changes->store->progress;
    for (size_t i = 0; i < changes->store->model->params.count; i++) {
        struct tensor *from = &changes->store->tensors[i];
        struct tensor *to = &changes->delta->tensors[i];
        row_numbers *rows = &changes->taken[i];
        if (changes->last_was_delta && !cleared)
            VEC_EACH (row, rows)
                changes_mark(from, *row);
        rows->count = 0;
        drain_marks(from, rows);
        to->rows = from->ids ? (int64_t)rows->count : from->rows;
        to->version = from->version;
        to->optimizer_steps = from->optimizer_steps;
        store_fault_rows(changes->delta, i, to->rows);
    }
    changes->last_was_delta = true;
    changes_refresh(changes);
}
