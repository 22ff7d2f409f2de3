/*
 * Scripted faults. There are two sorts. A deed, such as a kill, is the supervisor's to do, while
 * the role that noticed its moment stands still. A condition, such as a full disk, holds from its
 * moment on, and each part of the engine asks for those that concern it.
 */
#pragma once
#include "sim/scenario/keys.h"
#include "sim/target/simulated/supervisor.h"

/* What becomes of one message between two roles. */
struct passage {
    int type, receiver;
    int64_t delay;
    int copies;
    bool lost;
    int64_t down_until; /* if lost: any try before this time would be too */
};

/* A kind of fault; each is in sim/faults. Every hook is optional. */
struct fault_type {
    struct section keys;
    const char *idle; /* why it had no effect, if its deed gave false or it never struck */

    bool (*deed)(struct supervisor *, const struct fault *);
    /* At the launch's end: why the deed was in vain, or NULL. The caller frees it. */
    char *(*find_no_effect)(const struct supervisor *, const struct fault *);
    bool cuts_power;

    /* A condition's hooks run in its victim, and ask fault_strike before they have any effect. */
    int (*file_error)(struct agent *, const struct fault *, enum file_op op); /* an errno, or 0 */
    int64_t (*file_delay)(struct agent *, const struct fault *, enum file_op op);
    int64_t (*request_size)(struct agent *, const struct fault *, int64_t size);
    int64_t (*hidden_until)(struct agent *, const struct fault *, const char *path); /* or -1 */
    int64_t (*clock_offset)(struct agent *, const struct fault *);
    int64_t (*slowdown)(struct agent *, const struct fault *, int64_t typical); /* ns to add */
    void (*message)(struct agent *, const struct fault *, struct passage *passage);
    bool halts; /* its victim, until it ends */
};

/* In a role, at a named point, before a file operation, or after a step. */
void faults_notice(struct agent *agent, enum moment_kind kind, const char *point, int64_t step);

/* How much more the role may write before a fault with after_bytes fires; NEVER if none waits. */
int64_t faults_bytes_left(const struct agent *agent);
void faults_notice_bytes(struct agent *agent, int64_t written);

/* The next condition that holds for the agent's role, after `previous` or from NULL; else NULL. */
const struct fault *faults_next(const struct agent *agent, const struct fault *previous);
#define FAULTS_EACH(fault, agent)                                                                  \
    for (const struct fault *(fault) = NULL; ((fault) = faults_next(agent, fault));)
/* Counts one effect of a condition. False if it has already had as many as it may. */
bool fault_strike(const struct agent *agent, const struct fault *fault);
/* When a condition's `for` runs out, or NEVER. */
int64_t fault_end(const struct world *world, const struct fault *fault);

/* The rest is for the supervisor. Before any role runs: */
void faults_begin(struct supervisor *supervisor);
/* Fires what is due. Gives the time at which a fault next falls due by the clock. */
int64_t faults_handle(struct supervisor *supervisor);
/* Explains each that did nothing, in the launch's end. */
void faults_list_unfired(struct supervisor *supervisor);
