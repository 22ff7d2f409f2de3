/*
 * Searches for faults that break a scenario. A sweep runs the scenario once, and then again with
 * one fault at each place that the first run passed; a seed draws a job and a mix of faults. A pool
 * of workers runs and judges these scripts. Failing runs are grouped by cause. The simplest of each
 * group is shrunk for as long as it shows that cause, and written as a scenario that `run` fails
 * on. Runs take place within the worker, on files in memory. A sample of them, and every finding,
 * is repeated on real processes and files, and must leave the same trace.
 */
#pragma once
#include "sim/search/explore/branches.h"
#include "sim/search/explore/findings.h"
#include "sim/search/explore/sweep.h"
#include "sim/search/explore/tally.h"

struct search_options {
    int64_t seeds; /* 0 for a sweep */
    int64_t first_seed;
    int64_t depth;
    int64_t shard, shards; /* it takes the items that leave this remainder */
    int64_t jobs, budget;
    struct fault_set fault_set;
    const char *out;
    bool speed;
};

struct speed {
    int64_t cpu;                      /* ns, for all the runs */
    int64_t memory;                   /* bytes: the largest peak of any process that ran runs */
    int64_t early_memory, early_runs; /* the same, after that many */
};

struct search {
    struct search_options options;
    const struct node *script;
    struct fault_set usable;
    struct sweep sweep;
    struct branches branches; /* of the sweep; each worker fills its own copy */
    unsigned violated_anyway; /* the invariants that the swept script breaks as it is */
    strings points;           /* that the script's own launches have */

    int64_t items, finished; /* of this shard */
    json_t *
        tally; /* see tally.h; also `reruns`, `shrink_runs`, `skipped`, `bounded` and `unplanned` */
    json_t *unsent; /* in a worker: the tally of its runs since `last_sent`, or NULL */
    int64_t last_sent;
    search_findings findings;
    int64_t deadline;        /* of the budget, or NEVER */
    int64_t began, duration; /* of the runs, without planning and shrinking */
    struct speed speed;
    char *culprit; /* the file of a script on which the harness failed, or NULL */
};

/* Whatever it gives, `search` holds what was found until then, and is to be freed. */
int search_run(const struct node *script, const struct search_options *options,
               struct search *search, struct error *error);
void search_free(struct search *search);

static inline bool search_is_complete(const struct search *search)
{
    return search->finished == search->items && tally_get(search->tally, "unplanned") == 0;
}
