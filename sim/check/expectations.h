#pragma once
#include "sim/check/verdict.h"

/* Adds to verdict->unmet whatever differs from the scenario's `expect`, and sets verdict->pass. */
void expectations_compare(const struct run *run, struct verdict *verdict);
