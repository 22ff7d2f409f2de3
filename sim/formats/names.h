/* What a file's name says. */
#pragma once
#include "sim/base/text.h"

#define NO_STEP (-1)

/* The step in names such as ckpt-20, step_20.pt and epoch=1-step=20.ckpt, but not resnet18.pt.
 * Else NO_STEP. `rest`, unless NULL, gets the name without that number; the caller frees it. */
int64_t step_in_name(const char *name, char **rest);
/* The same, but only after a word such as "step". */
int64_t stated_step(const char *name);

/* What a file is called in every checkpoint: without its checkpoint's folder, or else without the
 * step in its name. The caller frees it. */
char *role_in_checkpoint(const char *path);

/* A name that holds "-00001-of-00003". */
struct shard_name {
    int64_t index, count;
    int stem_length; /* of what comes before that */
    const char *suffix;
};
bool parse_shard_name(const char *name, struct shard_name *shard);
