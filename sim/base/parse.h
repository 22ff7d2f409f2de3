/* Numbers as people write them. An error gives the cause; the caller adds the place. */
#pragma once
#include "runtime/base/error.h"

/* 1000, 1_000, 1e3 */
int parse_integer(const char *text, int64_t *value, struct error *error);
/* The same, from `least` to `most`. */
int parse_count(const char *text, int64_t least, int64_t most, int64_t *value, struct error *error);
/* 0.001, 1e-3; never infinite or NaN */
int parse_real(const char *text, double *value, struct error *error);
/* 4096, 64MiB, 1.5 GB */
int parse_size(const char *text, int64_t *bytes, struct error *error);
/* 250ms, 10s, 5m, 2h, 1d; a bare number is seconds */
int parse_duration(const char *text, int64_t *ns, struct error *error);

struct short_text {
    char text[32];
};
struct short_text format_size(int64_t bytes);
struct short_text format_duration(int64_t ns);

/* Finds the valid word that a misspelt one most likely meant. Offer each, then read `best`. */
struct nearest {
    const char *word;
    const char *best; /* NULL until the first offer */
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);
