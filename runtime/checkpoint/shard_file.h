/* An open shard, as its header describes it. It knows no model. See docs/format.md. */
#pragma once
#include "runtime/checkpoint/fields.h"
#include "runtime/checkpoint/safetensors.h"

#define SHARD_OPENING "{\"__metadata__\":{\"checksum\":\""

/* A shard up to this size is written with one call, and read with one. */
enum { SMALL_SHARD = 32 << 10 };

/* The name of each bit of enum state_item. */
extern const char *const shard_item_names[8];
/* The name of each enum optimizer. */
extern const char *const shard_optimizer_names[4];

/* "<name>:<part>", which names a parameter's other tensors and all metadata of a tensor. */
NEVER_NULL const char *shard_key(struct buffer *scratch, const char *name, const char *part);

struct shard_file {
    struct files *files;
    int handle;
    int64_t size;
    struct buffer start; /* at least the header; all of a small file */
    bool sealed;         /* the header matches its checksum */
    struct safetensors header;
    struct shard_label label;
    unsigned items;
    struct progress progress;
    /* Where the next fetch puts each tensor. Before and after a fetch, all are marked `skip`. */
    struct piece *pieces;
    struct pager *pager; /* of the memory that they go to, or NULL */
    struct buffer key;
};

/* All give 0 or an enum load_failure. Close the file even if opening it failed. */
int shard_file_open(struct shard_file *file, struct files *files, const char *path, bool verify,
                    const struct file_sum *expected, struct error *error);
/* Reads the tensors that were asked for since the last fetch, in at most one call. */
int shard_file_fetch(struct shard_file *file, bool verify, struct error *error);
/* Passes on `result`, the outcome so far, with the path put before a failure's cause. */
int shard_file_close(struct shard_file *file, const char *path, int result,
                     struct shard_summary *summary, struct error *error);

/* Asks for a tensor to go to `data` or to `sink`; with neither, it is only checked. */
void shard_file_want(struct shard_file *file, const struct safetensor *tensor, void *data,
                     const struct sink *sink);
