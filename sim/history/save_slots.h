/*
 * Slots that a program saves into in turn, such as a.pt and b.pt, or slot-0/ and slot-1/. Their
 * names look like those of one save's shards. But shards agree on the step, and slots count on from
 * each other, so only the contents tell, in any format. Once known, all slots go by the name of the
 * first.
 */
#pragma once
#include "sim/history/file_versions.h"

/* Appends their paths, if the run has slots. `scratch` is a path that does not exist. */
void save_slots_find(struct op_range run, const char *scratch, strings *slots);
/* The path as it would be in the first slot. The caller frees it. */
char *save_slots_path(const strings *slots, const char *path);
/* Gives every name that path, and keeps the real one as `actual`. */
void save_slots_merge(const strings *slots, file_versions *versions);
