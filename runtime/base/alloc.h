/*
 * Allocation that cannot fail: without memory the process says so and exits with status 3. All of
 * this folder builds on that, so its containers (vec.h, buffer.h) need no error checks, and start
 * empty when zeroed. Failures that a caller can handle go through error.h.
 */
#pragma once
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
/* The text up to its end, or its first `most` bytes. */
NEVER_NULL char *xstrndup(const char *text, size_t most);
/* Joins two strings with one character between them. */
NEVER_NULL char *xjoin(const char *first, char between, const char *second);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Before a local variable: `release` is called with its address when it goes out of scope. */
#define AUTO(release) __attribute__((cleanup(release)))
/* The same for a pointer from malloc, or for a VEC, which begins with one. */
#define AUTO_FREE AUTO(free_pointer_at)

static inline void free_pointer_at(const void *variable)
{
    void *pointer;
    memcpy(&pointer, variable, sizeof pointer);
    free(pointer);
}

/* Prints a failure of ckptsim itself that no caller can handle, and exits with status 3. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);
