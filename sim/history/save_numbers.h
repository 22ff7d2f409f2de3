/* The simulated job's saves are known by their steps. Scenarios can also count them, from 1. */
#pragma once
#include "sim/history/record.h"

/* Which save of an uninterrupted run that launch's save of `step` is; 0 if that run has none. */
int64_t save_number_at(const struct scenario *scenario, int launch, int64_t step);
