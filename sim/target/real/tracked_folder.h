/* Keeps a disk log in step with a real folder: which file is which node, and what is synced. */
#pragma once
#include "sim/disk/log.h"
#include "sim/target/real/tracer.h"

struct mapped_file {
    int fd;
    ino_t inode;
    bool synced_outside; /* and `digest` is of its content then */
    uint64_t digest;
};

struct tracked_folder {
    const char *root;
    dev_t device;
    struct disk_log *log;
    int inotify;               /* or -1 where it is unavailable */
    struct digest_map watches; /* a folder's node for each watch descriptor */
    struct digest_map nodes;   /* by inode_key */
    /* Files outside the folder are included, because one may be moved in later. */
    struct digest_map written_in; /* the epoch of its last unsynced change, or 0 */
    size_t epoch;                 /* sync(2) begins a new one */
    VEC(struct mapped_file) mapped;
    bool saw_stores; /* some data came through a shared mapping */
};

/* Logs what `root` holds as durable. */
int tracked_start(struct tracked_folder *tracked, const char *root, struct disk_log *log,
                  struct error *error);
void tracked_free(struct tracked_folder *tracked);

/* DISK_NO_NODE unless the file has a name in the folder. */
disk_node tracked_node(const struct tracked_folder *tracked, const struct stat *info);
/* The log's path for a name, which the caller frees, or NULL if it is not in the folder. */
char *tracked_path(const struct tracked_folder *tracked, const struct tracee_path *name);
/* The inode_key of what the real folder has at the log's path, or 0. */
uint64_t tracked_inode_at(const struct tracked_folder *tracked, const char *path);
/* Logs a truncation if the real file has become empty. */
void tracked_note_if_emptied(struct tracked_folder *tracked, disk_node node);
/* Logs that whatever is now at `path` has appeared there, unless it is a FIFO or a socket. */
int tracked_import(struct tracked_folder *tracked, const char *path, bool just_made,
                   struct error *error);
/* Takes the size of the real file `fd`, and with `content` its bytes too. */
int tracked_catch_up(struct tracked_folder *tracked, disk_node node, int fd, bool content,
                     struct error *error);

/* A folder is written when a name in it changes. */
void tracked_note_written(struct tracked_folder *tracked, const struct stat *info);
void tracked_note_synced(struct tracked_folder *tracked, const struct stat *info);
void tracked_note_all_synced(struct tracked_folder *tracked);

/*
 * Stores through a shared mapping make no call, so they are found by comparing the file with the
 * log before each call that is logged. This takes over `fd`.
 */
void tracked_watch_mapping(struct tracked_folder *tracked, int fd, const struct stat *info);
/* `tracer` is NULL once every process has ended. */
int tracked_collect_stores(struct tracked_folder *tracked, const struct tracer *tracer,
                           struct error *error);
/* For an msync of `thread`: logs the stores within the range, and once it is `done` their sync. */
int tracked_msync(struct tracked_folder *tracked, pid_t thread, uint64_t start, uint64_t end,
                  bool done, struct error *error);

/*
 * Traced calls change the folder one at a time, so a change that inotify reports between two of
 * them came from an untraced process. Fails, naming the file, if there was one since the last
 * check. Without `error`, it drops the events, which is for those that a traced call caused.
 */
int tracked_check_untraced(struct tracked_folder *tracked, struct error *error);

/* Both give -1, and an error with this code: the folder changed in a way that the log lacks. */
enum { ERROR_INCOMPLETE = -1 };
int fail_as_incomplete(struct error *error);
int fail_as_unseen(const char *path, struct error *error);
