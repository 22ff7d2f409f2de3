#pragma once
#include "sim/engine/supervisor.h"

/*
 * Runs another job over the same storage, from its start to its end. In lockstep the first stands
 * still meanwhile; in free mode it runs on, though nobody attends to its exits and faults.
 */
bool second_job_run(struct supervisor *first, const struct fault *fault);
