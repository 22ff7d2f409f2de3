/* What the runs of a search came to: counts, and mappings of counts, in a JSON object. */
#pragma once
#include <jansson.h>

#include "sim/search/explore/attempt.h"

/*
 * Adds a run to the count of `runs`; by name, of the `points` reached and the `faults` fired; by
 * kind, of the `failed_launches` and the `warnings`, with one text of each kind in `examples`; by
 * obstacle and then by invariant, of what was left `unjudged`.
 */
void tally_add_run(json_t *tally, const struct attempt *attempt, const struct node *script);

void tally_count(json_t *tally, const char *key, int64_t more);
void tally_merge(json_t *total, json_t *part);
int64_t tally_get(const json_t *tally, const char *key);
