/* A checkpoint that is a set of safetensors and torch.save files, some tied together by an index.
 */
#pragma once
#include "sim/inspect/inspect.h"

/* By the name, or where that is ambiguous by the first bytes. An index has its shards' format.
 * NULL if the file holds no weights. */
const struct file_format *weights_format(struct folder *folder, const char *path);

/* Whether the name alone says that it holds weights. */
bool weights_is_named(const char *path);

/* The name that an index and its shards share, as model.safetensors; any other file's own. The
 * caller frees it. */
char *weights_unit(const char *path);

/* Checks those of `paths` that hold weights, and counts the size of all. */
void weights_examine(struct survey *survey, const strings *paths,
                     struct found_checkpoint *checkpoint);

/* Warns if `name` is what a writer calls a file or folder until it is whole. Gives whether so. */
bool weights_note_leftover(struct survey *survey, const char *name);
