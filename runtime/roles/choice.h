/* The checkpoints of one folder that are worth trying, best first. */
#pragma once
#include "runtime/env/task.h"
#include "runtime/protocol/catalog.h"

struct choice {
    const char *dir;
    struct catalog catalog;
    VEC(size_t) order; /* indexes into the catalog */
    size_t next;       /* the place in that order of the one being tried */
};

/* Lists the folder, and chooses nothing yet. Gives 0 or LOAD_IO_ERROR. */
int choice_scan(struct task *task, const char *dir, struct choice *choice, struct error *error);
/*
 * Orders the catalog by the protocol's select decision. Gives 0, or LOAD_DAMAGED if that finds
 * nothing and the pointer file has a flaw that the layout does not ignore.
 */
int choice_select(struct task *task, struct choice *choice, struct error *error);
void choice_free(struct choice *choice);

/* NULL once there are none left. */
static inline const struct catalog_entry *choice_current(const struct choice *choice)
{
    return choice->next < choice->order.count
               ? &choice->catalog.entries.items[choice->order.items[choice->next]]
               : NULL;
}
