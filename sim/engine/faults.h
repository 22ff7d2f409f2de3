/*
 * Scripted faults. There are two sorts. A deed, such as a kill, is the supervisor's to do, while
 * the role that noticed its moment stands still. A condition, such as a full disk, holds from its
 * moment on, and each part of the engine asks for those that concern it.
 */
#pragma once
#include "sim/engine/supervisor.h"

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
