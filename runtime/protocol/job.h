/* Everything that the roles of one launch are told. Fields are named as the scenario's keys. */
#pragma once
#include "runtime/protocol/protocol.h"

enum { MAX_ROLES = 256 };

/*
 * Roles are numbered: the ps, then the workers with the chief first, then the evaluator.
 * A chief that tf_config lists by itself counts among `workers`.
 */
struct cluster {
    int64_t ps, workers;
    bool evaluator;
    bool named_chief;            /* the workers are chief, worker/0, ...; else worker/0 is chief */
    bool chief_awaits_evaluator; /* it is in the cluster, and no device filter hides it */
};

struct checkpointing {
    int64_t every; /* 0: no periodic saves */
    int64_t keep;  /* 0: all */
    char *dir;
    bool async;
    int64_t full_every; /* the saves in between are deltas */
};

enum evaluator_stop {
    STOP_DONE,      /* when training has ended and the last checkpoint is evaluated */
    STOP_MAX_STEPS, /* when it has evaluated train.steps */
    STOP_NEVER,
};

enum evaluator_on_error { EVALUATOR_SKIP, EVALUATOR_FAIL };

struct evaluation {
    int64_t start_delay, throttle; /* ns */
    enum evaluator_stop stop;
    int64_t evaluation_steps; /* if not 0, only steps that are multiples of it are evaluated */
    enum evaluator_on_error on_error;
    bool keep_best, restores_best;
};

enum start_mode { START_AUTO, START_FRESH, START_RESUME, START_WARM };

struct warm_source {
    char *dir;
    int64_t checkpoint; /* its step; -1 for whichever a resume would take */
};

struct start {
    enum start_mode mode; /* key: start */
    VEC(struct warm_source) from;
    int64_t start_step;
    int reset_param_version; /* 1, 0 or CKPTSIM_NONE */
    unsigned carry;          /* STATE_SCHEDULE, STATE_DATA, STATE_OPTIMIZER, STATE_GENERATOR */
};

/* Whether the launch begins a run of its own, whatever its folder holds. */
static inline bool start_is_new_run(const struct start *start)
{
    return start->mode == START_FRESH || start->mode == START_WARM;
}

/* With `from`, auto means a warm start the first time, and a resume after that. */
static inline bool start_may_be_warm(const struct start *start)
{
    return start->mode == START_WARM || (start->mode == START_AUTO && start->from.count > 0);
}

/* reset_param_version applies to the start of a run, and not to a later resume or rollback. */
static inline int start_reset_flag(const struct start *start, enum ckptsim_start taken)
{
    bool for_first_start = start_is_new_run(start) || start_may_be_warm(start);
    return for_first_start && taken == CKPTSIM_RESUME ? CKPTSIM_NONE : start->reset_param_version;
}

struct job {
    struct cluster cluster;
    struct model model;
    struct train train;
    struct checkpointing checkpoint;
    struct evaluation evaluator;
    struct protocol protocol;
    struct start start;
};

static inline int cluster_roles(const struct cluster *cluster)
{
    return (int)(cluster->ps + cluster->workers + cluster->evaluator);
}

static inline int cluster_chief(const struct cluster *cluster)
{
    return (int)cluster->ps;
}

/* The bytes of address space that the stores of all its ps take. */
int64_t ps_memory_size(const struct job *job);

enum ckptsim_role role_kind(const struct cluster *cluster, int role);

struct role_name {
    char text[24];
};
struct role_name role_name(const struct cluster *cluster, int role);

/* Gives the role's number, or -1. The name "chief" is valid in every cluster. */
int role_find(const struct cluster *cluster, const char *name);

/* The roles that an actor stands for are consecutive. */
struct role_range {
    int first, count;
};
struct role_range actor_roles(const struct cluster *cluster, enum actor actor);

static inline bool range_has(struct role_range range, int role)
{
    return role >= range.first && role < range.first + range.count;
}
