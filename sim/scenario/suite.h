#pragma once
#include "sim/scenario/scenario.h"

/* Reads each file, and each *.yaml and *.yml below each folder, in order of name. */
int suite_read(const char *const *paths, size_t count, const char *const *settings,
               size_t setting_count, scenarios *out, struct error *error);
