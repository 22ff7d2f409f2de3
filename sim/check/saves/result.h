/* What a run computed besides its saves, and whether two runs computed the same. */
#pragma once
#include "sim/check/saves/oracle.h"
#include "sim/check/saves/printed.h"

struct run_result {
    char *text;              /* NULL if it left none */
    char *why_missing;       /* in that case */
    struct save_parts value; /* it has parts if the result is a file that is compared by value */
};

/* A file of a known format or a folder is read as parts, and any other file as text or a digest. */
int result_of_file(const char *path, bool keeps_values, struct run_result *result,
                   struct error *error);
/* The file's text; or if it is binary or large, its size and digest. The caller frees it. */
int text_of_file(const char *path, char **result, struct error *error);
void run_result_free(struct run_result *result);

/*
 * NULL if they agree, and else how they differ, which the caller frees. Two numbers agree if they
 * are within the tolerance of each other, times the expected one if that is greater than 1.
 */
char *result_difference(const struct run_result *expected, const struct run_result *actual,
                        const struct save_rules *rules);

/* Enough of it for one line of a report. The caller frees it. */
char *result_summary(const char *result);
