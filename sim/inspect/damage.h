/* The ways in which a file can be wrong. A reader that finds one returns its negative, with the
 * cause in a struct error; so a plain fail() means FOUND_CORRUPT. */
#pragma once
#include "runtime/base/error.h"

enum found {
    FOUND_CORRUPT = 1,
    FOUND_MISSING,
    FOUND_TRUNCATED,
    FOUND_STALE,      /* a whole file, but another checkpoint's */
    FOUND_MIXED,      /* parts that disagree about the step */
    FOUND_DANGLING,   /* a pointer to nothing */
    FOUND_MOVED,      /* a pointer to where the folder used to be */
    FOUND_LEFTOVER,   /* what an interrupted save left */
    FOUND_UNREADABLE, /* could not be checked, so cannot be called intact */
};

#define damaged(error, kind, ...) (error_format(error, __VA_ARGS__), -(int)(kind))
