/* A function that can fail returns a negative number and leaves the cause in a struct error. */
#pragma once
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "runtime/base/alloc.h"

struct error {
    char text[1024];
    int code;        /* for code to decide by: an errno, a module's own negative code, or 0 */
    uint32_t origin; /* equal for errors of one kind, whatever their words, names and numbers */
};

/* The origin of what is raised on this line. It compares within one build, and is never stored. */
#define HERE error_origin(__FILE__, __LINE__)
uint32_t error_origin(const char *file, int line);

#define error_format(error, ...) error_format_at(error, HERE, __VA_ARGS__)
void error_format_at(struct error *error, uint32_t origin, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The same for a failed system call: appends ": " and the text of errno `code`, and keeps it. */
#define error_errno(error, ...) error_errno_at(error, HERE, __VA_ARGS__)
void error_errno_at(struct error *error, uint32_t origin, int code, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Puts "<prefix>: " before the cause that is already there, and keeps its code and origin. */
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* These give -1, as in `return fail(error, ...)`. Macros, so that static analysis sees the -1. */
#define fail(error, ...) (error_format(error, __VA_ARGS__), -1)
#define fail_errno(error, ...) (error_errno(error, __VA_ARGS__), -1)
#define fail_within(error, ...) (error_prepend(error, __VA_ARGS__), -1)
/* As fail(), for a function that gives a pointer. */
#define fail_null(error, ...) (error_format(error, __VA_ARGS__), NULL)

/* Within a variadic function, prints `format` and the arguments after it into an array. */
#define FORMAT_INTO(array, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

/* The same into a new string, which the caller frees. */
#define FORMAT_NEW(format)                                                                         \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted;                                                                           \
        if (vasprintf(&formatted, format, arguments) < 0)                                          \
            die("out of memory");                                                                  \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })
