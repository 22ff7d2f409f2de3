/* All the kinds of fault, and the set of them that a search may use. */
#pragma once
#include "sim/target/fault_type.h"

/* In order of rank, and ended by one without a name. */
extern struct fault_type fault_types[];

void fault_type_register(struct fault_type *type);

/* Returns NULL if there is none of that name. */
const struct fault_type *fault_type_named(const char *name);
/* Returns the type of an entry of `faults` or `before`, or NULL if it has none. */
const struct fault_type *fault_type_of(const struct node *entry);

static inline unsigned fault_type_bit(const struct fault_type *type)
{
    return 1U << type->search.rank;
}

struct fault_set {
    unsigned types; /* a mask of fault_type_bit */
    enum disk_model disk;
    int64_t combinations; /* of losses at one moment, beyond which a sweep tries a sample */
};

/* `names` is separated by commas, or is NULL for every type that the search has a use for. */
int fault_types_choose(const char *names, bool for_sweep, unsigned *types, struct error *error);
