#include "sim/faults/descriptor.h"

struct clock_skew_settings {
    int64_t behind, ahead;
};
#define SETTINGS_TYPE struct clock_skew_settings

static const struct key clock_skew_keys[] = {
    VICTIM_KEY("clock_skew", "it dates the files that it changes by a wrong clock"),
    {"behind", &key_duration, OWN(behind), NULL, "by this much", 1, MAX_DURATION},
    {"ahead", &key_duration, OWN(ahead), NULL, "in place of behind", 1, MAX_DURATION},
    CONDITION_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    if (!SETTINGS(target)->behind == !SETTINGS(target)->ahead)
        return reject(binder, node, "clock_skew needs either 'behind' or 'ahead'");
    return 0;
}

static int64_t clock_offset(struct caller *caller, const struct fault *fault)
{
    return fault_strike(caller, fault) ? SETTINGS(fault)->ahead - SETTINGS(fault)->behind : 0;
}

FAULT_TYPE(clock_skew) = {
    {"a skewed clock", clock_skew_keys, finish},
    "its victim changed no file while it lasted",
    .needs = TARGET_FILE_CLOCK,
    .search = {10, FAMILY_SURROUNDINGS, 1,
               "{clock_skew: $writer, <behind|ahead>: <$time|1h>, $moment}"},
    .clock_offset = clock_offset,
};
