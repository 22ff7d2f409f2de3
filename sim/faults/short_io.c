#include "sim/faults/descriptor.h"

struct short_io_settings {
    int64_t bytes;
};
#define SETTINGS_TYPE struct short_io_settings

static const struct key short_io_keys[] = {
    VICTIM_KEY("short_io", "its reads and writes move only a part at a time"),
    {"bytes", &key_size, OWN(bytes), "100", "the most that one request moves", 1, INT64_MAX},
    CONDITION_KEYS,
    {0},
};

static int64_t request_size(struct caller *caller, const struct fault *fault, int64_t size)
{
    return SETTINGS(fault)->bytes < size && fault_strike(caller, fault) ? SETTINGS(fault)->bytes
                                                                        : size;
}

FAULT_TYPE(short_io) = {
    {"short I/O", short_io_keys},
    "its victim read or wrote nothing that large while it lasted",
    .search = {8, FAMILY_SURROUNDINGS, 1,
               "{short_io: $writer, bytes: <300|1000|4096>, times: $count, $moment}"},
    .request_size = request_size,
};
