/*
 * The rows of a store that have changed, for deltas. An update marks its row in a bitmap, and a
 * second bitmap marks the words of the first that are in use, so no step here scans a table.
 */
#pragma once
#include "runtime/model/store.h"

typedef VEC(uint32_t) row_numbers;

struct changes {
    struct store *store;
    struct store *delta; /* the dense state, and the rows that the last delta took */
    row_numbers *taken;  /* by parameter: where those rows are in `store`, ascending */
    bool last_was_delta;
};

/* From now on, updates of the store mark their rows. */
struct changes *changes_track(struct store *store);
/* Call it before destroying the store. */
void changes_destroy(struct changes *changes);

static inline void changes_mark(struct tensor *tensor, int64_t row)
{
    if (!tensor->changed_rows)
        return;
    tensor->changed_rows[row / 64] |= UINT64_C(1) << row % 64;
    tensor->changed_words[row / 64 / 64] |= UINT64_C(1) << row / 64 % 64;
}

/* For a full save, which leaves nothing to track. */
void changes_forget(struct changes *changes);
/*
 * Fills changes->delta with the rows marked since the last save. Unless `cleared`, it also gets the
 * rows of the delta before it, which may never have reached the disk.
 */
void changes_take(struct changes *changes, bool cleared);
/* Copies the values and slots of the same rows again, as they are now. */
void changes_refresh(struct changes *changes);
