/* The JSON file that lists a checkpoint's shards. It carries a checksum of its own content. */
#pragma once
#include "runtime/checkpoint/shard.h"

struct manifest_shard {
    char *path; /* a plain name, in the manifest's folder */
    struct file_sum sum;
};

struct manifest {
    int64_t run, sequence; /* neither is negative */
    struct progress progress;
    uint64_t routing;                  /* routing_fingerprint of the writers */
    VEC(struct manifest_shard) shards; /* by shard number */
    struct parent_link parent;
    uint64_t checksum; /* its own, which reading and writing fill in */
};

int manifest_write(struct files *files, int handle, struct manifest *manifest, struct error *error);
/* Gives 0 or an enum load_failure. After a failure there is nothing to free. */
int manifest_read(struct files *files, const char *path, struct manifest *manifest,
                  struct error *error);
void manifest_free(struct manifest *manifest);
