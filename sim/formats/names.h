/* What a file's name says. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/vec.h"

#define NO_STEP (-1)

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* Whether the path is absolute or has a ".." in it. */
bool path_escapes(const char *path);

/* Reads decimal digits and moves `text` past them. -1 if there are none, or too many. */
int64_t take_number(const char **text);

/* The step in names such as ckpt-20, step_20.pt and epoch=1-step=20.ckpt, but not resnet18.pt.
 * Else NO_STEP. `rest`, unless NULL, gets the name without that number; the caller frees it. */
int64_t step_in_name(const char *name, char **rest);
/* The same, but only after a word such as "step". */
int64_t stated_step(const char *name);

/* What a file is called in every checkpoint: without its checkpoint's folder, or else without the
 * step in its name. The caller frees it. */
char *role_in_checkpoint(const char *path);

/* A name that holds "-00001-of-00003". */
struct shard_name {
    int64_t index, count;
    int stem_length; /* of what comes before that */
    const char *suffix;
};
bool parse_shard_name(const char *name, struct shard_name *shard);

/* Sorts, and drops repeats. */
void names_sort_unique(strings *names);
/* The place of `name` among sorted names, or -1. */
int names_find(const strings *names, const char *name);

/* A copy that is safe to show on a terminal: control characters become \xNN. */
char *printable(const char *text);
