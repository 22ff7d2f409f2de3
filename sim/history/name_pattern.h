/* A path with its numbers set aside, so that "step-4/a" and "step-12/a" can be seen to repeat. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_NAME_NUMBERS = 32 };

/* A run of digits, a date with its time, or a long hexadecimal word such as a UUID. */
struct name_number {
    size_t start, length;
    uint64_t value; /* a hash of its text */
    bool is_random;
    bool is_time; /* which differs from run to run, even if it stays the same within one */
};

struct name_pattern {
    uint64_t shape; /* a hash of all that is no number */
    struct name_number numbers[MOST_NAME_NUMBERS];
    int count;
};

/* Of the first `length` bytes of the path. */
void name_pattern_of(const char *path, size_t length, struct name_pattern *pattern);
uint64_t name_shape(const char *path);

/* The path with "N" for each time, and each number whose bit is in `mask`. The caller frees it. */
char *name_without_numbers(const char *path, uint32_t mask);
