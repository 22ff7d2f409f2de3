/* The step of a checkpoint whose name carries none, such as `latest` or `checkpoint_3`. */
#pragma once
#include "sim/target/simulated/supervisor.h"

/* `step` becomes -1 if no save is known to have used the name. */
int saved_step_find(const struct supervisor *supervisor, const strings *roots, const char *dir,
                    const char *name, int64_t *step);
