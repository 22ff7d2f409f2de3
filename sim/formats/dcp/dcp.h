/* A folder that torch.distributed.checkpoint wrote. */
#pragma once
#include "sim/formats/format.h"

/* Its file is the one that dcp_metadata_path gives. Reading it reads the whole folder. */
extern const struct file_format dcp_format;

/* Whether the name is one that the writer gives to metadata or to data. */
bool dcp_owns(const char *path);
bool dcp_is_data(const char *path);
/* The R of __R.metadata or __R_N.distcp. Else NO_SHARD. */
int dcp_rank(const char *path);
/* Whether the data file holds a count of steps or an optimizer's moments, which each step changes.
 */
bool dcp_must_change(struct folder *folder, const char *path);

/* Below, `save` is a folder's path with a slash at its end, or empty for the root. */
int dcp_list(const struct folder *folder, const char *save, strings *names, struct error *error);
/* The save's first metadata file, even if it is missing. The caller frees it. */
char *dcp_metadata_path(const struct folder *folder, const char *save);
