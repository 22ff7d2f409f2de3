/*
 * What the workers of a search do, as the functions of a struct pool_job. `context` is the worker's
 * own copy of the struct search. Each result is a JSON object, which search.c receives.
 */
#pragma once
#include "sim/base/pool.h"
#include "sim/search/explore/search.h"

/* Runs a seed, or one item of a sweep. It sends each `finding` at once, and a `tally` now and then.
 */
int search_run_item(void *context, int64_t own_item, struct pool_worker *worker,
                    struct error *error);
/* Sends what is left of the tally, with the worker's peak `memory`. */
void search_send_tally(void *context, struct pool_worker *worker);

/* In these two, an item is one of the search's findings. */
int search_shrink_finding(void *context, int64_t item, struct pool_worker *worker,
                          struct error *error);
int search_confirm_finding(void *context, int64_t item, struct pool_worker *worker,
                           struct error *error);
