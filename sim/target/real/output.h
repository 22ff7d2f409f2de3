/* Reading what a run printed. Output can be long, so it is taken a line at a time. */
#pragma once
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/base/vec.h"
#include "sim/base/pattern.h"

/*
 * The groups of the last match, or all of it if there are none; without a pattern, the last line
 * that is not blank. `*text` is left alone if there is no such thing, and else the caller frees it.
 */
int output_last(const char *path, const struct pattern *pattern, char **text, struct error *error);

struct printed_step {
    double step;
    uint64_t end; /* where its match ends in the output */
};
typedef VEC(struct printed_step) printed_steps;

/* Appends the first number in each match. */
int output_steps(const char *path, const struct pattern *pattern, printed_steps *steps,
                 struct error *error);

/* The last few lines, or "" if they cannot be read. */
void output_tail(const char *path, char *tail, size_t size);
/* The same for standard error, but with the error that ended the job where later lines bury it. */
void output_excerpt(const char *path, char *excerpt, size_t size);
