/* One file that torch.save wrote: a zip of a pickle and the tensors' storages. */
#pragma once
#include "sim/inspect/survey.h"

/* Whether the file starts as torch.save's do, now or before version 1.6. */
bool torch_has_magic(struct folder *folder, const char *path);

/* Whether it holds the values of any tensor. */
bool torch_has_storages(struct folder *folder, const char *path);

/* Adds the file's problems to `checkpoint`, and its tensors, named after `prefix`. */
void torch_examine(struct survey *survey, const char *path, int shard, const char *prefix,
                   struct found_checkpoint *checkpoint);
