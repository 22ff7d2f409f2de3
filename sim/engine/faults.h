/* Scripted faults. A role notices that one is due and stands still; the supervisor does the deed.
 */
#pragma once
#include "sim/engine/supervisor.h"

/* In a role, at a named point, before a file operation, or after a step. */
void faults_notice(struct agent *agent, enum moment_kind kind, const char *point, int64_t step);

/* Fires what is due. Gives the time at which a fault next falls due by the clock. */
int64_t faults_handle(struct supervisor *supervisor);
/* Explains each that did nothing, in the launch's end. */
void faults_list_unfired(struct supervisor *supervisor);
