#include <sys/param.h>

#include "sim/faults/descriptor.h"

struct slow_settings {
    double factor;
};
#define SETTINGS_TYPE struct slow_settings

static const struct key slow_keys[] = {
    VICTIM_KEY("slow", "all that it does takes longer"),
    {"factor", &key_real, OWN(factor), "10", "so many times as long", 1, 1000000},
    CONDITION_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    return SETTINGS(target)->factor > 1
               ? 0
               : reject(binder, node_near(node, "factor"), "factor must be over 1");
}

static int64_t slowdown(struct caller *caller, const struct fault *fault, int64_t typical)
{
    double extra = (double)typical * (SETTINGS(fault)->factor - 1);
    return fault_strike(caller, fault) ? (int64_t)MIN(extra, (double)MAX_DELAY) : 0;
}

FAULT_TYPE(slow) = {
    {"a slow role", slow_keys, finish},
    "its victim had nothing to do while it lasted",
    .needs = TARGET_SLOWDOWN,
    .search = {13, FAMILY_TIMING, 1, "{slow: $role, factor: <3|10|100>, $moment}"},
    .slowdown = slowdown,
};
