/* Where the data of logged writes is kept: one append-only file, or memory. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "sim/disk/internal.h"

int spool_open(const char *folder, struct error *error)
{
    char *path = xasprintf("%s/spool-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) < 0) {
        error_errno(error, errno, "cannot create a spool in %s", folder);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    free(path);
    return fd;
}

static int spool_add(struct disk_log *log, const void *data, size_t size, struct error *error)
{
    if (log->spool < 0)
        buffer_add(&log->memory, data, size);
    else if (fs_write_at(log->spool, data, size, log->spooled) < 0)
        return fail_errno(error, errno, "cannot spool written data");
    log->spooled += size;
    return 0;
}

int spool_read(const struct disk_log *log, uint64_t at, void *data, size_t size,
               struct error *error)
{
    if (log->spool < 0)
        memcpy(data, log->memory.data + at, size);
    else if (fs_read_at(log->spool, data, size, at) < 0)
        return fail_errno(error, errno, "cannot read spooled data");
    return 0;
}

static int require_file(const struct disk_log *log, disk_node file, struct error *error)
{
    if (file < 0 || (size_t)file >= log->nodes.count || !S_ISREG(log->nodes.items[file].mode))
        return fail(error, "in the disk log, node %d is not a file", file);
    return 0;
}

int disk_write(struct disk_log *log, disk_node file, uint64_t offset, const void *data, size_t size,
               struct error *error)
{
    if (size == 0)
        return 0;
    if (require_file(log, file, error) < 0 || spool_add(log, data, size, error) < 0)
        return -1;
    log_add_write(log, file, offset, size, XXH3_64bits(data, size));
    return 0;
}

int disk_write_from(struct disk_log *log, disk_node file, uint64_t offset, int fd, uint64_t size,
                    struct error *error)
{
    if (size == 0)
        return 0;
    int status = require_file(log, file, error);
    char *chunk = xmalloc(size < DISK_CHUNK ? size : DISK_CHUNK);
    uint64_t digest = 0;
    for (uint64_t done = 0; done < size && status == 0; done += DISK_CHUNK) {
        size_t length = size - done < DISK_CHUNK ? size - done : DISK_CHUNK;
        if (fs_read_at(fd, chunk, length, offset + done) < 0) {
            status = fail_errno(error, errno, "cannot read written data");
        } else {
            digest = XXH3_64bits_withSeed(chunk, length, digest);
            status = spool_add(log, chunk, length, error);
        }
    }
    free(chunk);
    if (status == 0)
        log_add_write(log, file, offset, size, digest);
    return status;
}

int disk_write_changes(struct disk_log *log, disk_node file, int fd, uint64_t start, uint64_t end,
                       struct error *error)
{
    struct disk_content logged;
    content_build(log, file, log->records.count, &(struct disk_loss){0}, &logged);
    end = end < logged.size ? end : logged.size;
    char *old = xmalloc(DISK_CHUNK), *now = xmalloc(DISK_CHUNK);
    uint64_t run = start; /* every page from here to the present one has changed */
    int status = 0;
    for (uint64_t at = start; at < end && status == 0; at += DISK_CHUNK) {
        size_t size = end - at < DISK_CHUNK ? end - at : DISK_CHUNK;
        status = fs_read_at(fd, now, size, at) < 0
                     ? fail_errno(error, errno, "cannot read written data")
                     : content_read(log, &logged, at, old, size, error);
        for (size_t page = 0; page < size && status == 0; page += DISK_PAGE) {
            size_t length = size - page < DISK_PAGE ? size - page : DISK_PAGE;
            if (memcmp(old + page, now + page, length) != 0)
                continue;
            status = disk_write_from(log, file, run, fd, at + page - run, error);
            run = at + page + length;
        }
    }
    if (status == 0 && run < end)
        status = disk_write_from(log, file, run, fd, end - run, error);
    free(old);
    free(now);
    VEC_FREE(&logged.extents);
    return status;
}
