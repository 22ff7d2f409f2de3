/* What a function of the harness returns when its caller must tell two kinds of failure apart. */
#pragma once
#include "runtime/base/error.h"

enum status {
    STATUS_OK = 0,
    STATUS_FAILED = -1,  /* the harness or the machine failed; this is what fail() gives */
    STATUS_REFUSED = -2, /* the user can put it right: bad input, no room, a missing program */
};

#define refuse(error, ...) (error_format(error, __VA_ARGS__), STATUS_REFUSED)
