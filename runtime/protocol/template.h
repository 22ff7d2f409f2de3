/*
 * Path templates. {step}, {serial}, {shard} and {shards} are numbers, and {shard:05} pads one with
 * zeros. {checkpoint} is the checkpoint's name, {unique} differs for each attempt at a plan,
 * {param} is a parameter's name with "." for "/", {previous} is the name of the role's save before
 * this one, and {any} only matches.
 */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"

/* A number below 0 or a NULL text is unknown: formatting leaves its field in place. */
struct fields {
    int64_t step, serial, shard, shards;
    const char *checkpoint, *unique, *param, *previous;
};

#define NO_FIELDS ((struct fields){-1, -1, -1, -1})

/* Refuses unknown fields, and paths that are absolute or have a ".." component. */
int template_check(const char *template, struct error *error);

/* The caller frees the result. */
char *template_format(const char *template, const struct fields *fields);

/*
 * Matches the start of `text`, filling in the numbers, and gives the length matched or -1.
 * A text field matches any run without "/". With `whole`, all of the text must match.
 */
int template_match(const char *template, const char *text, bool whole, struct fields *fields);
