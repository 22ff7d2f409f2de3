/*
 * Whether the next save is full or a delta, and on which parent. A chain never outlives a
 * generation, so all of its links have one model, optimizer and number of shards.
 */
#pragma once
#include "runtime/plan/plan.h"

/* All zeros makes the next save a full one. */
struct chain {
    struct parent_link last; /* the last save that succeeded */
    int64_t deltas;          /* since the full save, up to and including `last` */
    bool marks_cleared;      /* by the last save that ended, whether or not it succeeded */
};

/* Makes the named request a delta if one is due. `overlaps`: another save is under way. */
void chain_begin_save(struct chain *chain, const struct job *job, bool overlaps,
                      struct plan_request *request);
/* `outcome` sums up every role's. Call it only if no later save has begun. */
void chain_end_save(struct chain *chain, const struct plan_request *request,
                    const struct plan_outcome *outcome);
