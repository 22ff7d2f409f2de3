/* One safetensors file, read with the runtime's header parser. */
#pragma once
#include "runtime/checkpoint/safetensors.h"
#include "sim/inspect/survey.h"

/* Checks the header against the file's size, which is all that the format allows. Adds the file's
 * problems to `checkpoint`, and its tensors, named after `prefix`. Their version is the step that
 * the file's metadata states, if any. */
void safetensors_examine(struct folder *folder, const char *path, int shard, const char *prefix,
                         struct found_checkpoint *checkpoint);

/* Adds a tensor that lies whole in the file at `path`. */
struct found_tensor *safetensors_add_tensor(struct found_checkpoint *checkpoint, const char *name,
                                            const struct safetensor *stored, const char *path);
