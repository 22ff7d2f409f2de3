/* One safetensors file, read with the runtime's header parser. */
#pragma once
#include "runtime/checkpoint/safetensors.h"
#include "sim/inspect/survey.h"

/* Checks the header against the file's size, which is all that the format allows. Adds the file's
 * problems to `checkpoint`, and its tensors, named after `prefix`. Their version is the step that
 * the file's metadata states, if any. */
void safetensors_examine(struct folder *folder, const char *path, int shard, const char *prefix,
                         struct found_checkpoint *checkpoint);

/* Checks only that the header's length is believable, and small enough to read. */
int safetensors_check_length(struct folder *folder, const char *path, struct error *error);

/* Adds a tensor that lies whole in the file at `path`. */
struct found_tensor *safetensors_add_tensor(struct found_checkpoint *checkpoint, const char *prefix,
                                            const struct safetensor *stored, const char *path);
