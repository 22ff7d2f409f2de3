/* A role's table of file operations: the real one, scheduled, recorded and open to faults. */
#pragma once
#include "sim/engine/world.h"

struct open_file {
    int handle;
    int read_back;      /* a descriptor through which what was written is hashed, or -1 */
    bool stopped_short; /* a write to it moved only a part, and nobody noticed */
    char *path;
    uint64_t inode, content;
    uint64_t hashed_at; /* world.storage_changes + 1 when it was last hashed for a read */
};

struct role_storage {
    struct files table;
    struct agent *agent;
    struct files *real; /* made at the first operation, since most tasks have none */
    int root;
    VEC(struct open_file) open;
    uint64_t last_written, last_read; /* hashes of whole files */
};

void storage_init(struct role_storage *storage, struct agent *agent);
