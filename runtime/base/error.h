/* A function that can fail returns a negative number and leaves the cause in a struct error. */
#pragma once
#include "runtime/base/alloc.h"

struct error {
    char text[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "<prefix>: " before the cause that is already there. */
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both give -1, as in `return fail(error, ...)`. Macros, so that static analysis sees the -1. */
#define fail(error, ...) (error_format(error, __VA_ARGS__), -1)
#define fail_within(error, ...) (error_prepend(error, __VA_ARGS__), -1)
