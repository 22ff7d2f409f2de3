/* What a run comes to. */
#pragma once
#include "sim/history/record.h"

/* The first breach of one invariant. Later ones are most often its echo. */
struct violation {
    enum invariant invariant;
    int launch;
    char *summary;    /* as in "launch 2 hangs after step 1" */
    strings details;  /* why */
    strings evidence; /* lines in the style of the trace */
};

/* Numbers that do not apply are CKPTSIM_NONE. */
struct launch_result {
    enum outcome outcome;
    enum ckptsim_start start;
    int64_t resumed_from, start_step, end_step;
    int64_t *start_versions; /* by parameter, or NULL if it never started */
    int64_t rollbacks;
    int64_t bytes_moved;          /* of state, from one host to another, to save or restore */
    double first_loss, last_loss; /* NaN if no step of it stands */
    VEC(int64_t) evaluated;       /* steps */
    strings warnings;
    char *error; /* why it failed, or NULL */
};

struct verdict {
    bool pass;
    VEC(struct launch_result) launches;
    VEC(struct violation) violations;
    unsigned violated; /* a mask of 1 << enum invariant */
    strings unmet;     /* each reason, other than an unexpected violation, for which it fails */
    strings unjudged;  /* what could not be checked, and why */
    bool has_final_digest;
    uint64_t final_digest, trace_digest;
};

/* Checks every invariant, and then the scenario's expectations. */
void verdict_reach(const struct run *run, struct verdict *verdict);
void verdict_free(struct verdict *verdict);

static inline const struct launch_result *verdict_last(const struct verdict *verdict)
{
    return &verdict->launches.items[verdict->launches.count - 1];
}

/* Whether the scenario's `expect` allows that invariant to be violated. */
static inline bool violation_is_expected(const struct expect *expect, enum invariant invariant)
{
    return expect->others_may_appear || expect->violations >> invariant & 1;
}
