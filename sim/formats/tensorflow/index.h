/* A checkpoint's .index file: where each tensor, or slice of one, lies, and its checksum. */
#pragma once
#include "sim/formats/format.h"

/* One stored run of bytes: a whole tensor or a slice. */
struct bundle_run {
    size_t tensor; /* its place among the parts */
    int dtype, shard;
    uint64_t offset, size, elements;
    uint32_t masked_crc;
};

struct bundle_index {
    char *prefix; /* of the files; the caller sets it */
    int shard_count;
    VEC(struct bundle_run) runs; /* by shard, then offset */
};

/* Adds the tensors to `parts`. The caller frees the runs. */
int bundle_read_index(struct source *source, part_list *parts, struct bundle_index *index,
                      struct error *error);

/* The caller frees it. */
char *bundle_shard_path(const char *prefix, int shard, int shard_count);
