/*
 * base/ is the plumbing that knows nothing of checkpoints: the process pool, running and quoting
 * commands, files, parsing and progress. Throughout the harness, a function that can fail returns a
 * negative status and leaves the cause in a struct error. Callers pass both up unchanged, and only
 * cli/ turns them into a message and an exit status.
 */
#pragma once
#include "runtime/base/error.h"

enum status {
    STATUS_OK = 0,
    STATUS_FAILED = -1,  /* the harness or the machine failed; this is what fail() gives */
    STATUS_REFUSED = -2, /* the user can put it right: bad input, no room, a missing program */
};

#define refuse(error, ...) (error_format(error, __VA_ARGS__), STATUS_REFUSED)
