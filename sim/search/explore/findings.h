/* Failing runs, grouped by cause. They travel between processes, and so are JSON objects. */
#pragma once
#include <jansson.h>

#include "sim/search/explore/attempt.h"

/*
 * One symptom of an attempt: its invariant, what, why, summary, details, evidence, script and
 * faults, the mask of their `families`, and the `first` symptom of the run and the later ones that
 * it shows `too`. `order` breaks ties.
 */
json_t *finding_describe(const struct attempt *attempt, const struct node *script, size_t symptom,
                         int64_t order);

const char *finding_text(const json_t *finding, const char *key);
int64_t finding_number(const json_t *finding, const char *key);

/* Keeps the simplest of each cause, and counts the `runs` that showed it. */
void findings_add(json_t *findings, json_t *finding);

/* Both replace the array by one that has the simplest first. This leaves those worth shrinking. */
void findings_shortlist(json_t **findings);
/* Once they are shrunk, this leaves those that no other accounts for. */
void findings_distil(json_t **findings);

/* Writes it as a scenario in `folder`, and notes the path as its `scenario`. */
int finding_write(json_t *finding, const char *folder, struct error *error);

/* The file is named by `stem` and its content, so that searches can share a folder. */
char *script_write(const char *text, const char *folder, const char *stem, struct error *error);
