#pragma once
#include "sim/history/record.h"

/* Copies the run's storage into `folder`, with its trace as trace.log. Replaces nothing. */
int keep_run(const struct run *run, const char *folder, struct error *error);
