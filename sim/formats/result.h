/* The result of reading a file. Readers return it as an int, with the cause in a struct error. A
 * cause is a predicate whose subject is the file, as in "is empty". */
#pragma once
#include <stdbool.h>

#include "sim/base/status.h"

enum read_result {
    READ_WHOLE = STATUS_OK,
    /* The file is damaged. */
    READ_CORRUPT = STATUS_FAILED, /* so a plain fail() means this */
    READ_MISSING = -100,          /* clear of enum status and enum load_failure */
    READ_TRUNCATED,
    READ_STALE,    /* whole, but from another save */
    READ_MIXED,    /* disagrees with other files about the step */
    READ_DANGLING, /* points to nothing */
    READ_MOVED,    /* points to where the folder used to be */
    READ_LEFTOVER, /* left by an interrupted save */
    /* The file may be whole or damaged. */
    READ_UNCHECKED, /* of an unsupported kind, over a limit, or outside the folder */
    READ_IO_ERROR,
    /* The files are whole, but they are a delta whose parent cannot be restored. */
    READ_BROKEN_CHAIN,
};

static inline bool read_found_damage(int result)
{
    return result < 0 && result != READ_UNCHECKED && result != READ_IO_ERROR;
}

#define fail_as(error, result, ...) (error_format(error, __VA_ARGS__), (int)(result))
