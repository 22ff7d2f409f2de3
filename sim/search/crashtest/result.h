/* What a run computed, as text, and whether two runs computed the same. */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"

/* The file's text; or if it is binary or large, its size and digest. The caller frees it. */
int result_of_file(const char *path, char **result, struct error *error);

/*
 * NULL if they agree, and else how they differ, which the caller frees. Two numbers agree if they
 * are within `tolerance` of each other, times the expected one if that is greater than 1.
 */
char *result_difference(const char *expected, const char *actual, double tolerance);

/* Whether it looks able to tell one training run from another, as "done", "step 9" and "nan"
 * cannot. */
bool result_is_telling(const char *result);
/* Enough of it for one line of a report. The caller frees it. */
char *result_summary(const char *result);
