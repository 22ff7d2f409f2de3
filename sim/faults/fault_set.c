#include "sim/faults/fault_set.h"

#include "sim/base/parse.h"

enum { MAX_FAULT_TYPES = 32 }; /* so that a set of them fits a mask */

struct fault_type fault_types[MAX_FAULT_TYPES + 1];

/* Constructors run in link order, so the table is kept sorted. */
void fault_type_register(struct fault_type *type)
{
    type->name = type->keys.keys[0].name;
    type->list = type->apply ? "before" : "faults";
    int rank = type->search.rank;
    bool usable = rank >= 0 && rank < MAX_FAULT_TYPES;
    size_t at = 0;
    for (; fault_types[at].name; at++)
        usable &= fault_types[at].search.rank != rank;
    if (!usable)
        die("the fault %s needs a rank of its own, below %d", type->name, MAX_FAULT_TYPES);
    for (; at > 0 && fault_types[at - 1].search.rank > rank; at--)
        fault_types[at] = fault_types[at - 1];
    fault_types[at] = *type;
    fault_keys_register(&type->keys, type, type->apply != NULL);
}

const struct fault_type *fault_type_of(const struct node *entry)
{
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (node_get(entry, type->name))
            return type;
    return NULL;
}

const struct fault_type *fault_type_named(const char *name)
{
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

static int choose_one(const char *name, bool for_sweep, unsigned *types, struct error *error)
{
    const struct fault_type *type = fault_type_named(name);
    if (!type) {
        struct nearest nearest = {.word = name};
        for (type = fault_types; type->name; type++)
            nearest_offer(&nearest, type->name);
        return fail(error, "unknown fault '%s'; the nearest is '%s'", name, nearest.best);
    }
    if (!type->search.pattern)
        return fail(error, "%s strikes only a real job", name);
    if (for_sweep && type->search.sweep == SWEEP_NEVER)
        return fail(error, "a sweep has no use for %s; --seeds draws it", name);
    *types |= fault_type_bit(type);
    return 0;
}

int fault_types_choose(const char *names, bool for_sweep, unsigned *types, struct error *error)
{
    *types = 0;
    if (!names) {
        for (const struct fault_type *type = fault_types; type->name; type++)
            if (type->search.pattern && (!for_sweep || type->search.sweep != SWEEP_NEVER))
                *types |= fault_type_bit(type);
        return 0;
    }
    AUTO_FREE char *list = xstrdup(names);
    int status = 0;
    for (char *rest = list; rest && status == 0;) {
        const char *name = strsep(&rest, ",");
        status = choose_one(name + strspn(name, " "), for_sweep, types, error);
    }
    return status;
}
