/* A shard that ckptsim wrote, under any protocol, checked by the reader that a resume uses. */
#pragma once
#include "runtime/checkpoint/shard.h"
#include "sim/inspect/survey.h"

/* Whether the file starts as ours do. One changed byte does not hide that. */
bool own_shard_recognise(struct folder *folder, const char *path);

struct own_shard {
    struct shard_summary summary;
    struct file_sum sum; /* as a manifest would have it */
};

/* Checks every byte, and adds the tensors to `checkpoint`, named after `prefix`. */
int own_shard_examine(struct folder *folder, const char *path, const char *prefix,
                      struct found_checkpoint *checkpoint, struct own_shard *shard,
                      struct error *error);

/* Turns the enum load_failure of a runtime reader, and its "path: cause", into inspect's terms. */
int restate_load_failure(int failure, const char *path, struct error *error);
