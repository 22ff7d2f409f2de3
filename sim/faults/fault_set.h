/* Everything that a search can do to a job. */
#pragma once
#include "sim/disk/crash.h"
#include "sim/scenario/document.h"

/* One symptom under faults of two families is taken to have two causes. */
enum family {
    FAMILY_STOP, /* work is left half done */
    FAMILY_POWER,
    FAMILY_DAMAGE,
    FAMILY_TIMING,
    FAMILY_MESSAGES,
    FAMILY_SURROUNDINGS,
};

enum sweep_method {
    SWEEP_NEVER,
    SWEEP_VICTIMS, /* at every moment, for each role and for all */
    SWEEP_STATES,  /* each distinct state of the disk */
    SWEEP_CALLS,   /* each file operation in `ops` */
    SWEEP_FILES,   /* each file of the last checkpoint */
};

struct fault_type {
    const char *name; /* the key that marks it */
    const char *list; /* the launch's key that holds it */
    enum family family;
    int weight;        /* how often it is drawn, against the others */
    const char *drawn; /* YAML for a random one; draw.c fills in each $word */
    enum sweep_method sweep;
    unsigned ops; /* a mask of 1 << enum file_op */
};

/* Ended by a row without a name. There are fewer than 32, so a set of them is a mask. */
extern const struct fault_type fault_types[];

/* Of an entry of `faults` or `before`; NULL for one that the table lacks. */
const struct fault_type *fault_type_of(const struct node *entry);

static inline unsigned fault_type_bit(const struct fault_type *type)
{
    return 1U << (type - fault_types);
}

/* What a search may use. */
struct fault_set {
    unsigned types;
    enum disk_model disk;
    int64_t combinations; /* of losses at one moment, beyond which a sweep tries a sample */
};

/* `names` has commas between, or is NULL for every type that the search has a use for. */
int fault_types_choose(const char *names, bool for_sweep, unsigned *types, struct error *error);
