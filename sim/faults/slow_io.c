#include "sim/faults/descriptor.h"

struct slow_io_settings {
    int64_t delay;
    unsigned ops;
};
#define SETTINGS_TYPE struct slow_io_settings

static const struct key slow_io_keys[] = {
    VICTIM_KEY("slow_io", "its file operations take longer"),
    DELAY_KEY("added to each"),
    OPS_KEY,
    CONDITION_KEYS,
    {0},
};

static int64_t file_delay(struct caller *caller, const struct fault *fault, enum file_op op)
{
    return SETTINGS(fault)->ops >> op & 1 && fault_strike(caller, fault) ? SETTINGS(fault)->delay
                                                                         : 0;
}

FAULT_TYPE(slow_io) = {
    {"slow I/O", slow_io_keys},
    "its victim made no such file operation while it lasted",
    .search = {11, FAMILY_TIMING, 1, "{slow_io: $victim, delay: $time, " ANY_SPAN ", $moment}"},
    .file_delay = file_delay,
};
