/* Keeps a disk log in step with a real folder: which file is which node, and what is synced. */
#pragma once
#include "sim/disk/log.h"
#include "sim/target/real/tracer.h"
#include "sim/target/real/witness.h"

struct mapped_file {
    int fd;
    ino_t inode;
    bool synced_outside; /* and `digest` is of its content then */
    uint64_t digest;
};

struct mirror {
    const char *root;
    dev_t device;
    struct disk_log *log;
    struct witness witness;
    struct digest_map nodes; /* by inode_key */
    /* Of any file or folder, also outside: if it is moved in later, this is all we know of it. */
    struct digest_map written_in; /* the epoch of its last unsynced change, or 0 */
    size_t epoch;                 /* sync(2) begins a new one */
    VEC(struct mapped_file) mapped;
    bool saw_stores; /* some data came through a shared mapping */
};

/* Logs what `root` holds as durable. */
int mirror_start(struct mirror *mirror, const char *root, struct disk_log *log,
                 struct error *error);
void mirror_free(struct mirror *mirror);

/* DISK_NO_NODE unless the file has a name in the folder. */
disk_node mirror_node(const struct mirror *mirror, const struct stat *info);
/* The log's path for a name, which the caller frees, or NULL if it is not in the folder. */
char *mirror_path(const struct mirror *mirror, const struct tracee_path *name);
/* Logs that whatever is now at `path` has appeared there. */
int mirror_import(struct mirror *mirror, const char *path, bool just_made, struct error *error);
/* Takes the size of the real file `fd`, and with `content` its bytes too. */
int mirror_catch_up(struct mirror *mirror, disk_node node, int fd, bool content,
                    struct error *error);

/* A folder is written when a name in it changes. */
void mirror_note_written(struct mirror *mirror, const struct stat *info);
void mirror_note_synced(struct mirror *mirror, const struct stat *info);
void mirror_note_all_synced(struct mirror *mirror);

/*
 * Stores through a shared mapping make no call, so they are found by comparing the file with the
 * log before each call that is logged. The mirror takes over `fd`.
 */
void mirror_watch_mapping(struct mirror *mirror, int fd, const struct stat *info);
/* `tracer` is NULL once every process has ended. */
int mirror_collect_stores(struct mirror *mirror, const struct tracer *tracer, struct error *error);
/* For an msync of `thread`: logs the stores within the range, and once it is `done` their sync. */
int mirror_msync(struct mirror *mirror, pid_t thread, uint64_t start, uint64_t end, bool done,
                 struct error *error);
