/*
 * Logs what a call did. Written data is read back from the file, which serves write, writev,
 * sendfile and the rest alike.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "runtime/base/clock.h"
#include "sim/target/real/pending_call.h"

enum { MOST_WRITTEN_ELSEWHERE = 3 };

static void note_written_elsewhere(struct recorder *recorder, const char *path)
{
    strings *list = &recorder->recording->written_elsewhere;
    if (list->count == MOST_WRITTEN_ELSEWHERE || strstr(path, "/__pycache__/") ||
        strncmp(path, recorder->tmpdir, strlen(recorder->tmpdir)) == 0 ||
        strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0)
        return;
    VEC_EACH (listed, list)
        if (strcmp(*listed, path) == 0)
            return;
    VEC_PUSH(list, xstrdup(path));
}

static int after_write(struct recorder *recorder, const struct call *call,
                       const struct pending_call *pending, uint64_t size, struct error *error)
{
    struct disk_log *log = recorder->tracked.log;
    uint64_t offset = call->offset < 0 ? pending->descriptor.position : (uint64_t)call->offset;
    /* On Linux, O_APPEND overrules the offset of a pwrite too. */
    if (((pending->descriptor.flags & O_APPEND) && !(call->flags & RWF_NOAPPEND)) ||
        (call->flags & RWF_APPEND))
        offset = disk_size(log, pending->node);
    if (disk_write_from(log, pending->node, offset, pending->fd, size, error) < 0)
        return -1;
    if (size > 0 && pending_writes_through(call, pending))
        disk_sync_range(log, pending->node, offset, offset + size);
    return 0;
}

static int after_name_call(struct tracked_folder *tracked, const struct call *call,
                           const struct pending_call *pending, struct error *error)
{
    if (!pending->path && !pending->other_path)
        return 0;
    bool exchange = call->kind == CALL_RENAME && (call->flags & RENAME_EXCHANGE);
    int status;
    if (pending->path && pending->other_path)
        status = (exchange ? disk_exchange : disk_rename)(tracked->log, pending->other_path,
                                                          pending->path, error);
    else if (call->kind == CALL_REMOVE)
        status = disk_remove(tracked->log, pending->path, error);
    else if (pending->path || exchange)
        status = tracked_import(tracked, pending->path ? pending->path : pending->other_path,
                                call->kind == CALL_MAKE || call->kind == CALL_OPEN, error);
    else
        status = disk_remove(tracked->log, pending->other_path, error);
    return status < 0 ? fail_as_incomplete(error) : 0;
}

static int after_attributes(struct disk_log *log, const struct call *call,
                            const struct pending_call *pending, struct error *error)
{
    struct stat info;
    if (fstat(pending->fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a file's attributes");
    if (call->kind == CALL_CHMOD)
        disk_chmod(log, pending->node, info.st_mode);
    else
        disk_touch(log, pending->node, nanoseconds(info.st_mtim));
    return 0;
}

/*
 * A call whose thread was killed may have done any part of its work. No other call has changed a
 * name since it began, so the real folder tells what it did.
 */
static int after_kill(struct tracked_folder *tracked, const struct call *call,
                      const struct pending_call *pending, struct error *error)
{
    if (pending_inode_now(tracked, pending) != pending->inode)
        return after_name_call(tracked, call, pending, error);
    if (call->kind == CALL_OPEN && !pending->creates) {
        disk_node node = tracked_node(tracked, &pending->info);
        if (node != DISK_NO_NODE)
            tracked_note_if_emptied(tracked, node);
    }
    if (pending->node == DISK_NO_NODE || pending->fd < 0)
        return 0;
    return call->kind == CALL_CHMOD || call->kind == CALL_TOUCH
               ? after_attributes(tracked->log, call, pending, error)
               : tracked_catch_up(tracked, pending->node, pending->fd, true, error);
}

static int after_open(struct recorder *recorder, const struct call *call,
                      struct pending_call *pending, int fd, struct error *error)
{
    struct tracked_folder *tracked = &recorder->tracked;
    struct stat info;
    struct tracee_path name;
    if (tracee_stat(call->thread, (struct file_argument){fd}, &info) < 0 ||
        tracee_name_of(call->thread, fd, &name) < 0)
        return after_kill(tracked, call, pending, error); /* the descriptor is gone already */
    if (!S_ISREG(info.st_mode))
        return 0;
    if (pending->creates)
        pending_note_parent(tracked, &name, pending);
    disk_node node = tracked_node(tracked, &info);
    if (node != DISK_NO_NODE) {
        if ((call->flags & O_TRUNC) && disk_size(tracked->log, node) > 0)
            disk_truncate(tracked->log, node, 0);
        return 0;
    }
    if (info.st_size == 0)
        tracked_note_synced(tracked, &info); /* it may have the inode number of an unsynced file */
    char *path = tracked_path(tracked, &name);
    int status = 0;
    if (!path)
        note_written_elsewhere(recorder, name.text + name.given - 1);
    else if (info.st_size > 0)
        status = fail_as_unseen(path, error);
    else
        status = tracked_import(tracked, path, true, error);
    free(path);
    return status;
}

static int after(struct recorder *recorder, const struct call *call, struct pending_call *pending,
                 int64_t result, struct error *error)
{
    struct tracked_folder *tracked = &recorder->tracked;
    switch (call->kind) {
    case CALL_OPEN:
        return after_open(recorder, call, pending, (int)result, error);
    case CALL_WRITE:
    case CALL_COPY:
        return after_write(recorder, call, pending, result, error);
    case CALL_TRUNCATE:
    case CALL_ALLOCATE:
        /* Any mode but these punches, zeroes or shifts the content. */
        return tracked_catch_up(tracked, pending->node, pending->fd,
                                call->flags & ~FALLOC_FL_KEEP_SIZE, error);
    case CALL_FSYNC:
    case CALL_FDATASYNC:
        tracked_note_synced(tracked, &pending->info);
        if (pending->node != DISK_NO_NODE)
            (call->kind == CALL_FSYNC ? disk_sync : disk_sync_data)(tracked->log, pending->node);
        return 0;
    case CALL_SYNC:
    case CALL_SYNCFS:
        tracked_note_all_synced(tracked);
        return 0;
    case CALL_MSYNC:
        return tracked_msync(tracked, call->thread, call->args[0], call->args[0] + call->args[1],
                             true, error);
    case CALL_MMAP:
        tracked_watch_mapping(tracked, pending->fd, &pending->info);
        pending->fd = -1;
        return 0;
    case CALL_CHMOD:
    case CALL_TOUCH:
        return after_attributes(tracked->log, call, pending, error);
    default:
        return after_name_call(tracked, call, pending, error);
    }
}

static int after_failure(struct tracked_folder *tracked, const struct call *call,
                         const struct pending_call *pending, int64_t result, struct error *error)
{
    if (result == TRACER_NO_RESULT)
        return after_kill(tracked, call, pending, error);
    if (pending->node != DISK_NO_NODE &&
        (call->kind == CALL_FSYNC || call->kind == CALL_FDATASYNC) &&
        (result == -EIO || result == -ENOSPC || result == -EDQUOT))
        disk_sync_failed(tracked->log, pending->node);
    return 0;
}

int log_call_effects(struct recorder *recorder, const struct call *call,
                     struct pending_call *pending, int64_t result, struct error *error)
{
    return result < 0 ? after_failure(&recorder->tracked, call, pending, result, error)
                      : after(recorder, call, pending, result, error);
}
