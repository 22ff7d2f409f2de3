/*
 * The rebase decision in full: what a start loads, and which counters, versions and state training
 * goes on from. The function that the protocol names, a built-in or a plug-in, answers for the step
 * and for whatever else it likes. The rest follows from the launch and the protocol's
 * rebase_inputs, which are read only here and so hold whichever function that is.
 */
#pragma once
#include "runtime/protocol/job.h"

struct rebase_scope {
    bool loads_from; /* whether to load the launch's `from`, before any checkpoint of its own */
    unsigned items;  /* the state items to load */
};
/* `wanted` has the items that an earlier answer kept although they had not been loaded, or is 0. */
struct rebase_scope rebase_scope(const struct job *job, enum ckptsim_start start, unsigned wanted);

/* The counters of the ps that is furthest behind, and which of them it loaded. */
struct loaded_counters {
    struct progress progress;
    unsigned items;
};

/* The query for what was loaded. It points to `params`, whose versions it may change. */
struct ckptsim_rebase_query rebase_query(const struct job *job, enum ckptsim_start start,
                                         const struct loaded_counters *loaded,
                                         struct ckptsim_saved_param *params);

/* A rule and not plain values, because each ps applies it to the counters that it loaded itself. */
struct rebased_counters {
    struct progress initial; /* the step, and each counter that is not kept */
    unsigned kept;           /* the counters, and the optimizer, that go on as they were loaded */
    int64_t schedule_offset, data_offset;
    bool drops_epoch;
};
struct rebased_counters rebase_counters(const struct job *job,
                                        const struct ckptsim_rebase_query *query,
                                        const struct ckptsim_rebase_answer *answer);
void rebase_apply(const struct rebased_counters *counters, struct store *store);
