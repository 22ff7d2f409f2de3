/* One TensorFlow V2 checkpoint: an index and its data shards, under one prefix. */
#pragma once
#include "sim/inspect/survey.h"

/* Digests of a shard's checksums. A shard is stale if its `found` is another's `expected`. */
struct shard_print {
    int shard;
    uint64_t expected, found;
};
typedef VEC(struct shard_print) shard_prints;

/* `checkpoint` has only its name, the prefix. Appends a print for each shard. */
void bundle_examine(struct folder *folder, struct found_checkpoint *checkpoint,
                    shard_prints *prints);
