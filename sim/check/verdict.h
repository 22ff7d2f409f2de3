/*
 * Judges a run from its history alone. One pass over the records keeps a ledger of what the job
 * trained, saved and loaded, and of what is on disk. At each moment that matters, such as a start
 * or a change to the files, every invariant looks at the ledger. Its first violation becomes a
 * finding; later ones usually follow from the first, and are left out. An invariant that cannot be
 * judged is listed with the reason. Last, the result is compared with the scenario's `expect`.
 */
#pragma once
#include "sim/check/finding.h"
#include "sim/history/record.h"

/* What can keep an invariant from being judged. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_INCOMPLETE,
    OBSTACLE_NO_SAVE,
    OBSTACLE_UNKNOWN_PARENT,
    OBSTACLE_UNKNOWN_SOURCE,
    OBSTACLE_ASYNC,
    OBSTACLE_PARTIAL_STEPS,
    OBSTACLE_SECOND_JOB,
    /* The rest are a real job's. */
    OBSTACLE_REAL_JOB,
    OBSTACLE_NO_REFERENCE,
    OBSTACLE_NO_CHECKPOINTS,
    OBSTACLE_NO_WEIGHTS,
    OBSTACLE_VARYING_WEIGHTS,
    OBSTACLE_OTHER_TRAINING,
    OBSTACLE_NOTHING_LEFT,
    OBSTACLE_NO_LIKE_SAVE,
    OBSTACLE_NO_NEXT_LAUNCH,
    OBSTACLE_ONE_SOURCE,
    OBSTACLE_NO_COUNTERS,
    OBSTACLE_COUNT,
};
extern const char *const obstacle_texts[OBSTACLE_COUNT];

struct unjudged {
    enum invariant invariant; /* NO_INVARIANT stands for a second job */
    int launch;
    enum obstacle why;
};
const char *unjudged_name(enum invariant invariant);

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
    VEC(uint32_t) warning_origins; /* by warning, as in struct error; 0 for a scenario's note */
    char *error;                   /* why it failed, or NULL */
    uint32_t error_origin;
    bool refused; /* it stopped with an error and changed nothing, as may_refuse allows */
    int64_t resumed_from_save;

    /* Only for a real job. */
    bool knows_start;    /* false if nothing shows where it began */
    char *resumed_label; /* the name of the save that it resumed from, or NULL */
    VEC(int64_t) saves;  /* the numbers of those that it made whole */
};

/* Takes over the text. */
void launch_result_warn(struct launch_result *result, uint32_t origin, char *text);

struct verdict {
    bool pass;
    VEC(struct launch_result) launches;
    VEC(struct finding) violations;
    unsigned violated; /* a mask of 1 << enum invariant */
    strings unmet;     /* each reason, other than an unexpected violation, for which it fails */
    VEC(struct unjudged) unjudged;
    bool has_final_digest;
    uint64_t final_digest, trace_digest;
};

/* Checks every invariant, and then `expect`. For a real job, see real/real_verdict.h. */
void verdict_reach(const struct run *run, struct verdict *verdict);
/* The same for a search, which needs the trace_digest of only a few of its runs. */
void verdict_reach_without_digest(const struct run *run, struct verdict *verdict);
void verdict_free(struct verdict *verdict);
/* Appends the result of that launch, with only its outcome and the scenario's notes filled in. */
struct launch_result *verdict_add_launch(struct verdict *verdict, const struct run *run,
                                         int launch);

static inline const struct launch_result *verdict_last(const struct verdict *verdict)
{
    return &verdict->launches.items[verdict->launches.count - 1];
}

/* Whether the scenario's `expect` allows that invariant to be violated. */
static inline bool violation_is_expected(const struct expect *expect, enum invariant invariant)
{
    return expect->others_may_appear || expect->violations >> invariant & 1;
}
