#include "sim/faults/descriptor.h"

static const struct key pause_keys[] = {
    VICTIM_KEY("pause", "it stands still, as under SIGSTOP, and then goes on"),
    {"for", &key_duration, offsetof(struct fault, duration), "10s", "this long", 1, MAX_DURATION},
    MOMENT_KEYS,
    {0},
};

FAULT_TYPE(pause) = {
    {"a pause", pause_keys},
    "its victim had nothing to do while it lasted",
    .search = {12, FAMILY_TIMING, 2, "{pause: $role, for: $time, $moment}"},
    .pauses = true,
};
