/* Small operations on texts and on sorted lists of them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/vec.h"

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* Whether the path is absolute or has a ".." in it. */
bool path_escapes(const char *path);

/* Reads decimal digits and moves `text` past them. -1 if there are none, or too many. */
int64_t take_number(const char **text);

/* Sorts, and drops repeats. */
void names_sort_unique(strings *names);
/* The place of `name` among sorted names, or -1. */
int names_find(const strings *names, const char *name);

/* A copy that is safe to show on a terminal: control characters become \xNN. */
char *printable(const char *text);
