/* Restoring tables on another number of ps, with each byte read once. reshard.c has the method. */
#pragma once
#include "runtime/plan/ops.h"

/* Whether the ps should share the reading of a checkpoint that has this many shards. */
bool reshard_is_useful(const struct job *job, int64_t saved_shards);

/* Whether this role does so in this row. If one ps does, all do. */
bool reshard_applies(const struct plan_run *run, const struct row *row);

/* Loads the rows that shard_read has listed. Every ps calls it, and with the same list. */
int reshard_rows(struct plan_run *run, const struct row *row, struct store *store,
                 const stored_rows_list *list);

/* Every ps calls this after the row, even one that had failed, so that nobody waits for ever. */
void reshard_end(struct plan_run *run, const struct row *row);
