/* Pickles that may hold PyTorch's tensors: plain ones, and the two formats of torch.save. */
#pragma once
#include "sim/formats/format.h"
#include "sim/formats/python/pickle.h"

#define LEGACY_MAGIC "119547037146038801333356"

/* The bytes that tensors are views of. */
struct torch_storage {
    const char *key;
    struct part_piece piece;
};
typedef VEC(struct torch_storage) torch_storages;

/* Turns the objects that stand for tensors into tensors. It sorts the storages. */
int torch_resolve(struct value_tree *tree, torch_storages *storages, struct span file);
/* The type of elements that a dtype or a class of storage names; NULL if it is not known. */
const char *torch_dtype(const struct value_node *global);
/* Of one element of the storage that a persistent id names; 0 if that is not known. */
size_t torch_storage_width(const struct value_node *id);
void torch_storages_free(torch_storages *storages);

/* Reads the format from before PyTorch 1.6. The storages' keys belong to the tree. */
int torch_read_legacy(struct span *bytes, struct value_tree *tree, torch_storages *storages);

/* Verifies the zip that torch.save wrote into `archive`, which may be a source_range of the file
 * at `reader->path`. Unless only verifying, it adds the values under `name`. */
int torch_read_zip(struct reader *reader, struct source *archive, const char *name);

/* Reads one plain pickle, and adds its values under `name`. */
int pickle_read_parts(struct reader *reader, struct span *bytes, const char *name);
