/* Finds the tensors in a torch.save pickle by following the shape of its opcodes. Nothing is
 * imported, called or built: a function's name is only ever compared with a few known ones. */
#pragma once
#include "sim/formats/format.h"
#include "sim/formats/tree.h"

/* Names each tensor by the keys that lead to it. */
int pickle_list_tensors(const struct buffer *pickle, part_list *parts, struct error *error);

/* Reads one pickle, and moves `bytes` past it. The caller frees the tree even after a failure.
 * OrderedDict is a map, torch.Size is a list, and a numpy scalar is a number. */
int pickle_read_tree(struct span *bytes, struct value_tree *tree);

/* Verifies the zip that torch.save wrote into `archive`, which may be a source_range of the file
 * at `reader->path`. Unless only verifying, it adds the values under `name`. */
int torch_read_zip(struct reader *reader, struct source *archive, const char *name);
