/* The checkpoints of one folder that are worth trying, best first. */
#pragma once
#include "runtime/env/task.h"
#include "runtime/protocol/catalog.h"

struct candidates {
    const char *dir;
    struct catalog catalog;
    VEC(size_t) order; /* indexes into the catalog */
    size_t next;       /* the place in that order of the one being tried */
};

/* Lists the folder, and chooses nothing yet. Gives 0 or LOAD_IO_ERROR. */
int candidates_scan(struct task *task, const char *dir, struct candidates *candidates,
                    struct error *error);
/*
 * Orders the catalog by the protocol's select decision. Gives 0, or LOAD_DAMAGED if that finds
 * nothing and the pointer file has a flaw that the layout does not ignore.
 */
int candidates_select(struct task *task, struct candidates *candidates, struct error *error);
void candidates_free(struct candidates *candidates);

/* The candidate that is being tried, or NULL once there are none left. */
static inline const struct catalog_entry *candidates_current(const struct candidates *candidates)
{
    return candidates->next < candidates->order.count
               ? &candidates->catalog.entries.items[candidates->order.items[candidates->next]]
               : NULL;
}
