/*
 * A second opinion from inotify. Traced calls change the folder one at a time, so a change between
 * two of them came from a process that we do not trace. The comparison at the end of a run would
 * miss it if it left no mark. Where inotify is unavailable, only that comparison remains.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/log.h"

struct witness {
    const char *root;
    const struct disk_log *log;
    int inotify;
    struct digest_map folders; /* a node for each watch descriptor */
};

void witness_start(struct witness *witness, const char *root, const struct disk_log *log);
void witness_free(struct witness *witness);

/* Watches the log's `path` and all below it, if it is a folder. */
void witness_watch(struct witness *witness, const char *path);
/* Forgets the changes so far, which a traced call made. */
void witness_excuse(struct witness *witness);
/* Fails, naming the file, if anything has changed since. */
int witness_check(struct witness *witness, struct error *error);

/* The code of every error that means that a change was missed. */
enum { ERROR_INCOMPLETE = -1 };
/* Marks the cause that `error` holds as such an error, and gives -1. */
int fail_as_incomplete(struct error *error);
int fail_as_unseen(const char *path, struct error *error);
/* FIFOs and sockets, which no log has. */
bool holds_no_data(const struct stat *info);
