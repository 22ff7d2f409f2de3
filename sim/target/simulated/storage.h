/* A role's file operations. Each wraps a real one, takes virtual time, is recorded and can fail. */
#pragma once
#include "sim/target/simulated/simulated.h"

struct open_file {
    int handle;
    int read_back; /* a descriptor through which what was written is hashed, or -1 */
    struct {
        int64_t from, to, limit;
    } rest;       /* what the last write left undone, if it stopped short */
    bool has_gap; /* the role went on without writing such a rest */
    char *path;
    uint64_t inode, content;
    uint64_t hashed_at; /* storage_state.changes + 1 when it was last hashed for a read */
};

struct role_storage {
    struct files table;
    struct sim_task *task;
    struct files *real; /* made at the first operation, since most tasks have none */
    int root;
    VEC(struct open_file) open;
    uint64_t last_written, last_read; /* hashes of whole files */
    int64_t stale_until; /* when all that was hidden from the last operation shows, or -1 */
    bool revalidated;    /* the next operation asks the server, and not the host's cache */
    bool bypasses_cache; /* this one does */
};

void storage_init(struct role_storage *storage, struct sim_task *self);
/* Appends the struct stored_file of a file that is open for writing, if the run is observed. */
void storage_decode_written(struct role_storage *storage, const char *path, struct buffer *out);
