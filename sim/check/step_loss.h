/* The loss of a step, which does not depend on how the workers shared its micro-batches. */
#pragma once
#include "sim/history/record.h"

/* The mean over the micro-batches of the APPLIED record at that index of the run. */
double step_loss(const struct run *run, size_t applied);

/* Of the first and last step of the launch that no rollback undid. Both are NaN if there is none.
 */
void launch_losses(const struct run *run, int launch, double *first, double *last);
