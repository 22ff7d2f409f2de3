/* A function that can fail returns a negative number and leaves the cause in a struct error. */
#pragma once
#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/alloc.h"

struct error {
    char text[1024];
    int code; /* for code to decide by: an errno, a module's own negative code, or 0 */
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a failed system call: appends ": " and the text of `code`, an errno, and keeps it.
 */
void error_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "<prefix>: " before the cause that is already there, and keeps its code. */
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* These give -1, as in `return fail(error, ...)`. Macros, so that static analysis sees the -1. */
#define fail(error, ...) (error_format(error, __VA_ARGS__), -1)
#define fail_errno(error, ...) (error_errno(error, __VA_ARGS__), -1)
#define fail_within(error, ...) (error_prepend(error, __VA_ARGS__), -1)

/* Within a variadic function, prints `format` and the arguments after it into an array. */
#define FORMAT_INTO(array, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)
