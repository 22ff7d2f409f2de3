/* The part of crashtest's report that is about faults which struck the running job. */
#pragma once
#include <jansson.h>

#include "sim/report/junit.h"
#include "sim/search/crashtest/live.h"

void live_print_findings(const struct live_sweep *live);
/* Appends a clause such as "; 2 of 2 cases of move", unless there was no case. */
void live_add_counts(const struct live_sweep *live, struct buffer *out);
/* Appends the findings, which have the same fields as those of crash states. */
void live_add_json(const struct live_sweep *live, json_t *findings);
json_t *live_json_tallies(const struct live_sweep *live, const struct crashtest_options *options);
void live_add_junit(const struct live_sweep *live, struct junit *junit, const char *output);
