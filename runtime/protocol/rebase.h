/*
 * The rebase decision in full: what a start loads, and which step, versions and counters training
 * goes on from. The function that the protocol names, a built-in or a plug-in, answers for the step
 * and versions. The rest follows from the launch and the protocol's rebase_inputs, which are read
 * only here and so hold whichever function that is.
 */
#pragma once
#include "runtime/protocol/job.h"

struct rebase_scope {
    bool loads_from; /* whether to load the launch's `from`, before any checkpoint of its own */
    unsigned items;  /* the state items to load */
};
struct rebase_scope rebase_scope(const struct job *job, enum ckptsim_start start);

/* The query for what was loaded. It points to `params`, whose versions it may change. */
struct ckptsim_rebase_query rebase_query(const struct job *job, enum ckptsim_start start,
                                         int64_t loaded_step, struct ckptsim_saved_param *params);

/* A rule and not plain values, because each ps applies it to the counters that it loaded itself. */
struct rebased_counters {
    struct progress initial; /* the step, and each counter that is not kept */
    unsigned kept;           /* the counters that go on from their loaded values */
    int64_t schedule_offset, data_offset;
    bool drops_epoch;
};
struct rebased_counters rebase_counters(const struct job *job, enum ckptsim_start start,
                                        const struct ckptsim_rebase_answer *answer);
void rebase_apply(const struct rebased_counters *counters, struct store *store);
