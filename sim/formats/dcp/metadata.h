/* A .metadata file: the values of a save, their chunks, and where each chunk is stored. */
#pragma once
#include "sim/formats/format.h"

/* A tensor, or any other object, which is stored whole. */
struct dcp_entry {
    char *key;  /* the fully qualified name, which joins the state dict's keys with dots */
    char *name; /* the same keys joined with slashes, as other formats' parts are named */
    bool is_tensor;
    char dtype[16];
    dimensions shape;
};

/* One archive of torch.save's within a data file: a tensor's chunk, or an object. */
struct dcp_item {
    const struct dcp_entry *entry;
    dimensions start, extent;
    char *file; /* relative to the metadata */
    uint64_t offset, size;
    bool zstd;
};

struct dcp_metadata {
    VEC(struct dcp_entry) entries; /* by key */
    VEC(struct dcp_item) items;    /* one for each chunk and object */
};

/* Checks that each chunk fits its tensor and is stored. The caller frees `metadata` either way. */
int dcp_metadata_read(struct span bytes, struct dcp_metadata *metadata);
void dcp_metadata_free(struct dcp_metadata *metadata);
