/* One item of an Orbax save: a tree of values, described in _METADATA and kept by TensorStore. */
#pragma once
#include "sim/formats/format.h"

#define ORBAX_TREE "_METADATA"
#define ORBAX_MANIFEST "manifest.ocdbt"
#define ORBAX_COMMIT "_CHECKPOINT_METADATA"

/* Reads the whole item through its ORBAX_TREE. A part is named by its path in the tree. */
extern const struct file_format orbax_format;
/* Reads an item that has no ORBAX_TREE through its ORBAX_MANIFEST. A part is named by its key. */
extern const struct file_format ocdbt_format;
