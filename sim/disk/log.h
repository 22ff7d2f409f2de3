/*
 * A log of the changes made to one folder.
 *
 * Method. A target logs each file operation with its data, and each sync marks the earlier ones
 * that it made durable. For a crash after any operation, crash.h then lists the folders that a
 * disk model allows, by undoing combinations of what was not yet durable. tree.h holds the names.
 *
 * Log only calls that succeeded, in the order in which they took effect. Paths are relative to the
 * folder ("" and "." are the folder itself) and pass through no symbolic link and no "..". A call
 * that contradicts the log, such as removing a name that it lacks, fails and changes nothing.
 */
#pragma once
#include <stdint.h>
#include <sys/stat.h>

#include "runtime/base/error.h"
#include "sim/disk/tree.h"

struct disk_log;

enum disk_op_kind {
    DISK_CREATE, /* a new name: of a file, folder, hard link or symbolic link */
    DISK_REMOVE,
    DISK_RENAME,
    DISK_EXCHANGE,
    DISK_WRITE,
    DISK_TRUNCATE,
    DISK_SYNC,
    DISK_SYNC_FAILED,
    DISK_SYNC_ALL,
    DISK_CHMOD,
    DISK_TOUCH,
};

struct disk_op {
    enum disk_op_kind kind;
    disk_node node;
    char *path;      /* as named at the time; a rename's source; NULL if it had no name */
    char *new_path;  /* a rename's target */
    uint64_t offset; /* of a write */
    uint64_t size;   /* the bytes written, or the length truncated to */
};

/*
 * The log of an empty folder. Written data is spooled to a nameless file in `spool_folder`, or
 * stays in memory if that is NULL. Gives NULL if that file cannot be made.
 */
struct disk_log *disk_log_new(const char *spool_folder, struct error *error);
/* Takes what `folder` holds as the durable starting point. Only for a new log. */
int disk_log_load(struct disk_log *log, const char *folder, struct error *error);
void disk_log_free(struct disk_log *log);

/* The number of operations. Loading adds some, so note the length that it leaves. */
size_t disk_log_length(const struct disk_log *log);
/* The address holds until the next operation is logged. */
const struct disk_op *disk_log_op(const struct disk_log *log, size_t index);
/* Such as "rename a.tmp to a". The caller frees it. */
char *disk_op_describe(const struct disk_log *log, size_t index);

/* Dates later operations, for mtimes and ctimes. Until it is set, each takes a millisecond. */
void disk_log_set_time(struct disk_log *log, int64_t epoch_ns);

/* These see the folder as it is after the last operation. */
disk_node disk_lookup(const struct disk_log *log, const char *path);
/* One of the node's paths, which the caller frees, or NULL if it has none. */
char *disk_path(const struct disk_log *log, disk_node node);
bool disk_is_named(const struct disk_log *log, disk_node node);
bool disk_is_folder(const struct disk_log *log, disk_node node);
uint64_t disk_size(const struct disk_log *log, disk_node node);

/* As open(O_CREAT): gives the file that is there or a new one, or DISK_NO_NODE on failure. */
disk_node disk_create(struct disk_log *log, const char *path, bool truncate, struct error *error);
int disk_mkdir(struct disk_log *log, const char *path, struct error *error);
/* Both unlink and rmdir. A folder that is not empty goes whole, as if it was moved away. */
int disk_remove(struct disk_log *log, const char *path, struct error *error);
int disk_rename(struct disk_log *log, const char *from, const char *to, struct error *error);
int disk_exchange(struct disk_log *log, const char *one, const char *other, struct error *error);

int disk_write(struct disk_log *log, disk_node file, uint64_t offset, const void *data, size_t size,
               struct error *error);
/* The same, for data that `fd` holds at that offset. It never holds much of it in memory. */
int disk_write_from(struct disk_log *log, disk_node file, uint64_t offset, int fd, uint64_t size,
                    struct error *error);
/* Logs as writes the pages from `start` to `end` where the real file `fd` differs from the log. */
int disk_write_changes(struct disk_log *log, disk_node file, int fd, uint64_t start, uint64_t end,
                       struct error *error);
void disk_truncate(struct disk_log *log, disk_node file, uint64_t size);

/* fsync, of a file or a folder. */
void disk_sync(struct disk_log *log, disk_node node);
/* fdatasync. On ext4 it commits no names after a mere overwrite or rename, unlike fsync. */
void disk_sync_data(struct disk_log *log, disk_node node);
/* The same for only the writes within a range, as msync and O_SYNC promise. */
void disk_sync_range(struct disk_log *log, disk_node file, uint64_t start, uint64_t end);
/* Linux drops the pages that it could not write, so they stay at risk after a later fsync too. */
void disk_sync_failed(struct disk_log *log, disk_node node);
/* Everything so far is durable. */
void disk_sync_all(struct disk_log *log);

/* Modes and times that are set are never at risk. A change of owner is a chmod to the same mode. */
void disk_chmod(struct disk_log *log, disk_node node, mode_t mode);
void disk_touch(struct disk_log *log, disk_node node, int64_t epoch_ns);

/* No log has FIFOs and sockets. */
static inline bool holds_no_data(const struct stat *info)
{
    return S_ISFIFO(info->st_mode) || S_ISSOCK(info->st_mode);
}

/* What a caller of disk_import knows of the real files. */
struct disk_importer {
    /* The node of a file that the log already has under another name, or DISK_NO_NODE. */
    disk_node (*find)(void *context, const struct stat *info);
    /* Is called for each new node, and returns whether its content had been synced. */
    bool (*added)(void *context, disk_node node, const char *source, const struct stat *info);
    void *context;
    bool just_made; /* so it takes the log's time: the kernel's own stamp lags by up to a tick */
};

/*
 * Logs that the real file or tree `source` appeared at `path` in one step, replacing what was
 * there. With `path` "", it fills the root of a new log.
 */
int disk_import(struct disk_log *log, const char *source, const char *path,
                const struct disk_importer *importer, struct error *error);
