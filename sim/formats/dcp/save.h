/* What the files of this folder share while they read one save. */
#pragma once
#include "sim/formats/dcp/metadata.h"

/* An item, and what its archive holds. */
struct dcp_value {
    const struct dcp_item *item;
    int rank; /* whose metadata lists it */
    char *path;
    part_list parts; /* a chunk is one tensor of the chunk's shape; none if it is damaged */
};
typedef VEC(struct dcp_value) dcp_values;

/* Verifies every item and fills in its parts. Adds one failure for each file that has any. */
void dcp_read_items(struct reader *reader, dcp_values *values);
/* Moves the values' parts to the contents, with the chunks of each tensor joined. */
int dcp_join(struct reader *reader, dcp_values *values);
/* Whether the part's name says that it counts steps. */
bool dcp_counts_steps(const char *name);
