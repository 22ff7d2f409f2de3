#include "sim/faults/kit.h"

static const struct key pause_keys[] = {
    VICTIM_KEY("pause", "it stands still, as under SIGSTOP, and then goes on"),
    {"for", &key_duration, offsetof(struct fault, duration), "10s", "this long", 1, MAX_DURATION},
    MOMENT_KEYS,
    {0},
};

static const struct fault_type pause_fault = {
    {"a pause", pause_keys},
    "its victim had nothing to do while it lasted",
    .halts = true,
};
REGISTER_FAULT(pause_fault)
