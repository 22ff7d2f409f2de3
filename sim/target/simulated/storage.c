#include "sim/target/simulated/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "runtime/io/cursor.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/history/pieces.h"
#include "sim/target/simulated/file_op.h"
#include "sim/target/simulated/scheduler.h"

static struct role_storage *storage_of(struct files *files)
{
    return (struct role_storage *)files;
}

static bool observes(const struct role_storage *storage)
{
    return !storage->task->sim->live.options->unobserved;
}

/* Files in memory have no requests. The real table submits what is left, so no role can tell. */
static void limit_requests(struct role_storage *storage, int64_t bytes)
{
    if (!storage->task->sim->live.options->in_process)
        files_limit_requests(storage->real, bytes);
}

/* The server answers once the names have spread, which takes as long as they are late. */
static bool wrapped_revalidate(struct files *files)
{
    struct role_storage *storage = storage_of(files);
    storage->revalidated = storage->stale_until >= 0;
    if (storage->revalidated)
        scheduler_sleep(storage->task, storage->stale_until - scheduler_now(storage->task->sim));
    return storage->revalidated;
}

/* Ends an operation, whose real call is made only if no fault has failed it. */
#define END(storage, record, call)                                                                 \
    file_op_end(storage, record, (record).injected ? (record).result : (call))

static struct open_file *find_open(struct role_storage *storage, int handle)
{
    VEC_EACH (file, &storage->open)
        if (file->handle == handle)
            return file;
    sim_task_abort(storage->task, 0, "a role used the handle %d, which is not open", handle);
}

static struct stat status_of(struct role_storage *storage, const struct open_file *file)
{
    struct stat status;
    if (vfs_fstat(file->handle, &status) < 0)
        storage_give_up(storage, "look at", file->path, errno);
    return status;
}

static bool would_replace(const struct role_storage *storage, const char *path)
{
    return storage->task->sim->storage->names_may_lag &&
           vfs_fstatat(storage->root, path, &(struct stat){0}, 0) == 0;
}

static int wrapped_open(struct files *files, const char *path, enum file_mode mode)
{
    struct role_storage *storage = storage_of(files);
    struct record record =
        file_op_begin(storage, mode == FILE_CREATE ? FILE_OP_CREATE : FILE_OP_OPEN, path);
    record.replaces = mode == FILE_CREATE && would_replace(storage, record.path);
    int handle =
        record.injected ? record.result : storage->real->open(storage->real, record.path, mode);
    if (handle < 0)
        return file_op_end(storage, record, handle);
    struct open_file *file = VEC_ADD(&storage->open);
    *file = (struct open_file){handle, -1, .path = xstrdup(record.path)};
    bool reads_back = mode == FILE_CREATE && observes(storage);
    if (reads_back || storage->task->sim->storage->power_may_fail)
        record.inode = file->inode = status_of(storage, file).st_ino;
    if (reads_back &&
        (file->read_back = vfs_openat(storage->root, file->path, O_RDONLY | O_CLOEXEC, 0)) < 0 &&
        errno != ENOENT)
        storage_give_up(storage, "open", file->path, errno);
    return file_op_end(storage, record, handle);
}

static uint64_t hash_file(struct role_storage *storage, const struct open_file *file, int fd)
{
    uint64_t digest;
    if (fs_digest(fd, &digest) < 0)
        storage_give_up(storage, "read back", file->path, errno);
    return digest;
}

/* The first bytes of a transfer. The caller frees them. */
static char *gather(const struct transfer *transfer, int64_t size)
{
    char *bytes = xmalloc(size + 1);
    struct cursor cursor = cursor_start(transfer);
    cursor_gather(&cursor, bytes, size);
    return bytes;
}

/* Writes the transfer's bytes from `from` up to `to`, as an operation of its own in the record. */
static int write_part(struct role_storage *storage, struct open_file *file, struct record record,
                      const struct transfer *transfer, int64_t from, int64_t to)
{
    bool whole = from == 0 && to == transfer_end(transfer) - transfer->offset;
    bool keeps_data = storage->task->sim->storage->power_may_fail;
    AUTO_FREE char *bytes = whole && !keeps_data ? NULL : gather(transfer, to);
    file_op_enter(storage, FILE_OP_WRITE);
    record.inode = file->inode;
    record.bytes = to - from;
    record.offset = transfer->offset + from;
    record.data = keeps_data ? bytes + from : NULL;
    record.size = keeps_data ? to - from : 0;
    int result = record.result;
    if (result == 0)
        result = storage->real->write(
            storage->real, file->handle,
            whole ? transfer
                  : &(struct transfer){record.offset, &(struct piece){bytes + from, to - from}, 1});
    record.content = storage->last_written =
        file->read_back < 0 ? 0 : hash_file(storage, file, file->read_back);
    return file_op_end(storage, record, result);
}

/*
 * How many bytes of a write are moved. Short I/O makes it return after one request. If the role
 * then submits the rest, that is one operation of many short requests, which keeps the record
 * small.
 */
static int64_t cut_short(struct role_storage *storage, struct open_file *file,
                         const struct transfer *transfer)
{
    int64_t size = transfer_end(transfer) - transfer->offset;
    int64_t end = transfer_end(transfer);
    bool is_owed = file->rest.from < file->rest.to;
    bool is_rest = is_owed && transfer->offset == file->rest.from && end == file->rest.to;
    int64_t limit = is_rest ? file->rest.limit : faults_request_limit(&storage->task->caller, size);
    int64_t moved = limit > 0 && !is_rest && transfer->unwritten ? limit : size;
    limit_requests(storage, limit);
    file->has_gap |= is_owed && !is_rest;
    file->rest.from = transfer->offset + moved;
    file->rest.to = end;
    file->rest.limit = limit;
    return moved;
}

/* A fault with after_bytes cuts the write in two, and fires between the parts. */
static int wrapped_write(struct files *files, int handle, const struct transfer *transfer)
{
    struct role_storage *storage = storage_of(files);
    struct sim_task *self = storage->task;
    struct open_file *file = find_open(storage, handle);
    struct record record = file_op_arrive(storage, FILE_OP_WRITE, file->path);
    int64_t size = transfer_end(transfer) - transfer->offset;
    int64_t goal = record.injected ? size : cut_short(storage, file, transfer);
    for (int64_t done = 0;;) {
        int64_t part =
            record.injected ? goal - done : MIN(goal - done, faults_bytes_left(&self->caller));
        int result = part > 0 || goal == 0
                         ? write_part(storage, file, record, transfer, done, done + part)
                         : 0;
        if (result < 0)
            return result;
        scheduler_await_faults(self, faults_notice_bytes(&self->caller, part));
        if ((done += part) < goal) {
            record.result = faults_file_error(&self->caller, FILE_OP_WRITE);
            record.injected = record.result < 0;
            continue;
        }
        if (goal < size)
            *transfer->unwritten = size - goal;
        else if (part < size)
            transfer_make_checksums(transfer);
        /* If the role stops here, the file that it reports is not the one on disk. */
        if (goal < size || file->has_gap)
            storage->last_written = ~storage->last_written;
        return 0;
    }
}

static int wrapped_read(struct files *files, int handle, const struct transfer *transfer)
{
    struct role_storage *storage = storage_of(files);
    struct open_file *file = find_open(storage, handle);
    struct record record = file_op_begin(storage, FILE_OP_READ, file->path);
    if (record.injected)
        return file_op_end(storage, record, record.result);
    /* A read may ask for more than there is, which is no reason for it to come up short. */
    int64_t there = faults_any_condition(&storage->task->caller)
                        ? status_of(storage, file).st_size - transfer->offset
                        : 0;
    limit_requests(storage,
                   faults_request_limit(&storage->task->caller,
                                        MIN(there, transfer_end(transfer) - transfer->offset)));
    int result = storage->real->read(storage->real, handle, transfer);
    uint64_t changes = atomic_load(&storage->task->sim->storage->changes) + 1;
    if (result == 0 && observes(storage) && file->hashed_at != changes) {
        /* A file that changed between two reads was never seen whole. */
        uint64_t content = hash_file(storage, file, handle);
        file->content = file->hashed_at == 0 || file->content == content ? content : 0;
        file->hashed_at = changes;
    }
    record.content = storage->last_read = file->content;
    return file_op_end(storage, record, result);
}

static int on_handle(struct files *files, enum file_op op, int handle)
{
    struct role_storage *storage = storage_of(files);
    const struct open_file *file = find_open(storage, handle);
    struct record record = file_op_begin(storage, op, file->path);
    struct files *real = storage->real;
    record.inode = file->inode;
    /* A close that fails has still closed. */
    if (record.injected && op == FILE_OP_CLOSE && real->close(real, handle) < 0)
        storage_give_up(storage, "close", file->path, errno);
    return END(storage, record,
               (op == FILE_OP_SYNC   ? real->sync
                : op == FILE_OP_LOCK ? real->lock
                                     : real->close)(real, handle));
}

static int wrapped_sync(struct files *files, int handle)
{
    return on_handle(files, FILE_OP_SYNC, handle);
}

static int wrapped_lock(struct files *files, int handle)
{
    return on_handle(files, FILE_OP_LOCK, handle);
}

static int wrapped_close(struct files *files, int handle)
{
    struct role_storage *storage = storage_of(files);
    int result = on_handle(files, FILE_OP_CLOSE, handle);
    struct open_file *file = find_open(storage, handle);
    if (file->read_back >= 0 && vfs_close(file->read_back) < 0)
        storage_give_up(storage, "close", file->path, errno);
    free(file->path);
    VEC_REMOVE(&storage->open, file - storage->open.items);
    return result;
}

static int wrapped_rename(struct files *files, const char *from, const char *to)
{
    struct role_storage *storage = storage_of(files);
    struct record record = file_op_arrive(storage, FILE_OP_RENAME, from);
    record.name = storage_confine(to);
    if (!record.injected && storage->task->sim->storage->names_may_lag &&
        storage_hides_folder_of(storage, record.name)) {
        record.result = -ENOENT;
        record.injected = true;
    }
    file_op_enter(storage, FILE_OP_RENAME);
    record.replaces = would_replace(storage, record.name);
    return END(storage, record, storage->real->rename(storage->real, record.path, record.name));
}

static int on_path(struct files *files, enum file_op op, const char *path)
{
    struct role_storage *storage = storage_of(files);
    struct record record = file_op_begin(storage, op, path);
    struct files *real = storage->real;
    return END(storage, record,
               (op == FILE_OP_UNLINK  ? real->unlink
                : op == FILE_OP_MKDIR ? real->mkdir
                                      : real->rmdir)(real, record.path));
}

static int wrapped_unlink(struct files *files, const char *path)
{
    return on_path(files, FILE_OP_UNLINK, path);
}

static int wrapped_mkdir(struct files *files, const char *path)
{
    return on_path(files, FILE_OP_MKDIR, path);
}

static int wrapped_rmdir(struct files *files, const char *path)
{
    return on_path(files, FILE_OP_RMDIR, path);
}

static int wrapped_list(struct files *files, const char *path, strings *names)
{
    struct role_storage *storage = storage_of(files);
    struct record record = file_op_begin(storage, FILE_OP_LIST, path);
    size_t first = names->count;
    int result = END(storage, record, storage->real->list(storage->real, record.path, names));
    for (size_t i = names->count; i-- > first && faults_any_condition(&storage->task->caller);) {
        AUTO_FREE char *inner = path_join(record.path, names->items[i]);
        if (storage_hides(storage, inner)) {
            free(names->items[i]);
            VEC_REMOVE(names, i);
        }
    }
    return result;
}

static int wrapped_stat(struct files *files, const char *path, struct file_info *info)
{
    struct role_storage *storage = storage_of(files);
    struct record record = file_op_begin(storage, FILE_OP_STAT, path);
    return END(storage, record, storage->real->stat(storage->real, record.path, info));
}

void storage_decode_written(struct role_storage *storage, const char *path, struct buffer *out)
{
    VEC_EACH (file, &storage->open)
        if (file->read_back >= 0 && strcmp(file->path, storage_confine(path)) == 0 &&
            pieces_decode(file->read_back, &storage->task->sim->live.spec->job, out) < 0)
            storage_give_up(storage, "read back", file->path, errno);
}

void storage_init(struct role_storage *storage, struct sim_task *self)
{
    *storage = (struct role_storage){{wrapped_open, wrapped_write, wrapped_read, wrapped_sync,
                                      wrapped_lock, wrapped_close, wrapped_rename, wrapped_unlink,
                                      wrapped_mkdir, wrapped_rmdir, wrapped_list, wrapped_stat,
                                      wrapped_revalidate},
                                     self,
                                     .stale_until = -1};
}
