/*
 * The checkpoint format. A shard is one store written as a safetensors file, whose metadata holds
 * the counters and a checksum of each tensor. A manifest lists the shards of one save with their
 * checksums. A reader parses the header, and then fetches only the tensors that its own partition
 * needs, so a job can resume with another number of ps. See docs/format.md.
 */
#pragma once
#include "runtime/io/files.h"
#include "runtime/model/store.h"

/*
 * Readers and writers give 0 or one of these, since only damage is a reason to fall back. Damage is
 * what fail() gives; the others keep clear of enum status.
 */
enum load_failure {
    LOAD_DAMAGED = -1,       /* missing, truncated, corrupt, or not what the manifest says */
    LOAD_IO_ERROR = -10,     /* the file may be fine */
    LOAD_UNUSABLE = -11,     /* intact, but a shape differs or the format is newer */
    LOAD_NEEDS_PARENT = -20, /* it is a delta, and the request was for a full shard */
};

/* The checkpoint, in the same folder and of the same run, that a delta is applied to. */
struct parent_link {
    int64_t sequence;
    uint64_t checksum; /* of its manifest; only a manifest records it */
    char name[256];    /* empty in a full checkpoint */
};

static inline bool has_parent(const struct parent_link *link)
{
    return link->name[0] != '\0';
}

/* Says which save a shard belongs to. */
struct shard_label {
    int64_t run, sequence;
    int shard, shards;
    struct parent_link parent;
};

/* Identifies a file's whole content. */
struct file_sum {
    int64_t size;
    uint64_t checksum;
};

enum { EVERY_PARAM = -1 };

/*
 * Writes those of the store's `items` that it holds; `only_param` may narrow them to one.
 * `sum` may be NULL.
 */
int shard_write(struct files *files, int handle, const struct store *store, unsigned items,
                int only_param, const struct shard_label *label, struct file_sum *sum,
                struct error *error);

/* What a read does with a delta. */
enum delta_rows {
    DELTA_REFUSE,  /* loads nothing, and gives LOAD_NEEDS_PARENT with the summary filled in */
    DELTA_REPLACE, /* the store has its parent, whose rows it replaces or adds to */
    DELTA_ADD,     /* the same, but a row that the store has stays as it is */
};

enum { STORED_IDS, STORED_VALUES, STORED_SLOTS, STORED_ARRAYS = STORED_SLOTS + MAX_SLOTS };

/* Where a file has the rows of one table, for a caller that fetches and checks them itself. */
struct stored_rows {
    char *path; /* owned */
    int64_t file_size, rows;
    int shard, param;
    unsigned parts; /* see param_parts */
    enum delta_rows delta;
    struct {
        int64_t offset; /* 0 if the array is absent or unwanted */
        uint64_t checksum;
    } arrays[STORED_ARRAYS];
};
typedef VEC(struct stored_rows) stored_rows_list;
void stored_rows_free(stored_rows_list *list);

struct shard_request {
    const char *path;
    unsigned items; /* what to load, of what the file has */
    bool verify;    /* check the header and tensors, even those that no shard loads */
    const struct file_sum *expected; /* the manifest's, or NULL */
    enum delta_rows delta;
    stored_rows_list
        *postponed; /* if not NULL, the rows of tables are listed here, and not loaded */
};

struct shard_summary {
    struct shard_label label;
    int64_t step; /* -1 if the file has none */
};

/*
 * Adds to the store what the file has for its partition, reading no more than that needs, and
 * marks it in store->loaded. Names that the model lacks are skipped. Slots of another optimizer
 * count as not saved. After a failure the store's content is undefined.
 */
int shard_read(struct files *files, const struct shard_request *request, struct store *store,
               struct shard_summary *summary, struct error *error);

enum { NOT_OURS = -1 };

/*
 * Turns `count` of the ids of postponed rows into their rows in the store, which it makes if need
 * be, or into NOT_OURS. The caller then fills in the values and slots.
 */
int shard_place_rows(struct store *store, const struct stored_rows *stored, int64_t *ids,
                     int64_t count, struct error *error);

/* Reads the header alone, and checks it by its own checksum. */
int shard_peek(struct files *files, const char *path, struct shard_summary *summary,
               struct error *error);
