#include <sys/param.h>

#include "sim/faults/kit.h"

struct settings {
    double factor;
};

static const struct key slow_keys[] = {
    VICTIM_KEY("slow", "all that it does takes longer"),
    {"factor", &key_real, OWN(factor), "10", "so many times as long", 1, 1000000},
    SPAN_KEYS,
    MOMENT_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    return SETTINGS(target)->factor > 1
               ? 0
               : reject(binder, node_near(node, "factor"), "factor must be over 1");
}

static int64_t slowdown(struct agent *agent, const struct fault *fault, int64_t typical)
{
    double extra = (double)typical * (SETTINGS(fault)->factor - 1);
    return fault_strike(agent, fault) ? (int64_t)MIN(extra, (double)MAX_DELAY) : 0;
}

static const struct fault_type slow = {
    {"a slow role", slow_keys, finish},
    "its victim had nothing to do while it lasted",
    .slowdown = slowdown,
};
REGISTER_FAULT(slow)
