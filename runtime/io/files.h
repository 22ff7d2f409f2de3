/*
 * Every file operation of a role goes through this table, so that the harness can wrap it to
 * schedule, record and fail them. The real table cuts a read or write into chunks (pipeline.h), and
 * hands them to io_uring or to pread and pwrite (queue.h). Paths are relative to the table's root.
 * A call has finished when it returns: nothing stays in flight. It gives 0 or a handle, or a
 * negative errno.
 */
#pragma once
#include <stdbool.h>

#include "runtime/base/buffer.h"
#include "runtime/base/error.h"
#include "runtime/base/pages.h"
#include "runtime/base/vec.h"

enum file_mode {
    FILE_READ,   /* a file, or a folder that is to be synced or locked */
    FILE_CREATE, /* for writing; truncates a file that exists */
};

struct file_info {
    bool folder;
    int64_t size;
    int64_t modified_ns;
};

/* Receives the bytes of a piece in order, a part at a time. `at` counts from the piece's start. */
struct sink {
    void (*take)(const struct sink *sink, size_t at, const void *bytes, size_t size);
};

/* A range of memory, like an iovec. The pieces of one transfer lie end to end in the file. */
struct piece {
    void *data; /* NULL in a read: checksum these bytes, give them to any sink, and drop them */
    size_t size;
    bool skip;               /* in a read: leave these bytes on the disk */
    const struct sink *sink; /* with `data`, it is given each part once that is there */
};

struct transfer {
    int64_t offset;
    const struct piece *pieces;
    size_t count;
    /* If not NULL, gets the XXH3-64 of each piece, made while the disk works. */
    uint64_t *checksums;
    /*
     * If not NULL, gets the file's size, and the read stops at the file's end without an error.
     * A stat by name cannot do that: a rename may put another file there in between.
     */
    int64_t *file_size;
    /* If not NULL, a read uses it to fault pieces in while the disk works on earlier ones. */
    struct pager *pager;
    /*
     * If not NULL, a write may succeed with only its first bytes moved, as write(2) may. It then
     * puts here how many it left, and makes no checksums.
     */
    int64_t *unwritten;
};

struct files {
    int (*open)(struct files *files, const char *path, enum file_mode mode);
    /* Both move everything or fail, but see `unwritten`. Reading past the end gives -ENODATA. */
    int (*write)(struct files *files, int handle, const struct transfer *transfer);
    int (*read)(struct files *files, int handle, const struct transfer *transfer);
    int (*sync)(struct files *files, int handle);
    /* An exclusive flock, held until the handle closes; -EWOULDBLOCK if another holds it. */
    int (*lock)(struct files *files, int handle);
    int (*close)(struct files *files, int handle);
    int (*rename)(struct files *files, const char *from, const char *to);
    int (*unlink)(struct files *files, const char *path);
    int (*mkdir)(struct files *files, const char *path);
    int (*rmdir)(struct files *files, const char *path);
    /* Appends the names, sorted, without "." and "..". */
    int (*list)(struct files *files, const char *path, strings *names);
    int (*stat)(struct files *files, const char *path, struct file_info *info);
    /*
     * Checks the last call's answer with the server. True if it came from a stale cache, which the
     * next call then bypasses. NULL in a table that has no such cache.
     */
    bool (*revalidate)(struct files *files);
};

enum io_engine { IO_AUTO, IO_URING, IO_PREAD };

enum { DEFAULT_QUEUE_DEPTH = 16, MAX_QUEUE_DEPTH = 1024 };

/* All zeros picks the defaults. */
struct io_options {
    enum io_engine engine;
    int64_t queue_depth;
    bool buffered; /* never use O_DIRECT */
};

/*
 * Turns IO_AUTO into the engine to use: CKPTSIM_IO (uring or pread) if that is set, else io_uring,
 * else pread with one line on standard error, once. Fails if the one asked for is refused.
 */
int io_choose_engine(enum io_engine *engine, struct error *error);
/* Makes that line come once for this process and all that are forked from it afterwards. */
void io_share_refusal_notice(void);

/*
 * The real file system under `root`, for one thread. Its handles are file descriptors. Makes no
 * ring until one is needed. If the kernel then refuses it, IO_AUTO goes on with pread.
 */
struct files *files_create(const char *root, const struct io_options *options, struct error *error);
void files_destroy(struct files *files);

/* For faults: from now on the kernel moves at most this many bytes a request; 0 for no limit. */
void files_limit_requests(struct files *files, size_t bytes);

/* Reads a small file, through any table. More than `limit` bytes is -EFBIG. */
int files_read_whole(struct files *files, const char *path, size_t limit, struct buffer *out);
int files_write_bytes(struct files *files, int handle, const void *data, size_t size);

/*
 * Reads up to `most` bytes from the start of an open file, in one call. Gives them in `out`, which
 * must be empty, and the size of the whole file.
 */
int files_read_start(struct files *files, int handle, size_t most, struct buffer *out,
                     int64_t *file_size);
