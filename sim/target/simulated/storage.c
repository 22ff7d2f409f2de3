#include "sim/target/simulated/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/io/cursor.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/history/pieces.h"
#include "sim/target/simulated/memory_files.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"

/* What an operation must find in the host's own view of the names, which may be behind. */
enum lookup { FINDS_NOTHING, FINDS_NAME, FINDS_FOLDER };

static const struct {
    int64_t cost;
    bool changes_names;
    enum lookup lookup;
} ops[FILE_OPS] = {
    [FILE_OP_OPEN] = {COST_LOOKUP, false, FINDS_NAME},
    [FILE_OP_CREATE] = {COST_NAME_CHANGE, true, FINDS_FOLDER},
    [FILE_OP_WRITE] = {COST_WRITE},
    [FILE_OP_READ] = {COST_READ},
    [FILE_OP_SYNC] = {COST_SYNC},
    [FILE_OP_LOCK] = {COST_LOOKUP},
    [FILE_OP_CLOSE] = {COST_LOOKUP},
    [FILE_OP_RENAME] = {COST_NAME_CHANGE, true, FINDS_NAME},
    [FILE_OP_UNLINK] = {COST_NAME_CHANGE, true, FINDS_NAME},
    [FILE_OP_MKDIR] = {COST_NAME_CHANGE, true, FINDS_FOLDER},
    [FILE_OP_RMDIR] = {COST_NAME_CHANGE, true, FINDS_NAME},
    [FILE_OP_LIST] = {COST_LOOKUP, false, FINDS_NAME},
    [FILE_OP_STAT] = {COST_LOOKUP, false, FINDS_NAME},
};

static struct role_storage *storage_of(struct files *files)
{
    return (struct role_storage *)files;
}

static bool observes(const struct role_storage *storage)
{
    return !storage->task->sim->live.options->unobserved;
}

static _Noreturn void give_up(struct role_storage *storage, const char *verb, const char *path,
                              int cause)
{
    sim_task_abort(storage->task, cause, "cannot %s %s in %s", verb, path,
                   storage->task->sim->live.run->folder);
}

static void attach(struct role_storage *storage)
{
    struct sim_task *self = storage->task;
    AUTO_FREE char *root = launch_role_root(self->caller.live, self->caller.role);
    struct error error;
    if ((storage->root = vfs_open(root, O_PATH | O_DIRECTORY | O_CLOEXEC, 0)) < 0)
        give_up(storage, "open", "the storage", errno);
    if (self->sim->live.options->in_process) {
        storage->real = memory_files_create(storage->root);
        return;
    }
    /* Rings use locked memory, so a role may be refused one although the harness was not. */
    struct io_options io = self->sim->storage->io;
    if (io.engine == IO_URING)
        io.engine = self->sim->live.spec->io.engine;
    io.refusal_told = &self->sim->storage->ring_refusal_told;
    if (!(storage->real = files_create(root, &io, &error))) {
        self->sim->fatal.code = error.code;
        sim_task_abort(self, 0, "%s", error.text);
    }
}

/* Files in memory have no requests. The real table submits what is left, so no role can tell. */
static void limit_requests(struct role_storage *storage, int64_t bytes)
{
    if (!storage->task->sim->live.options->in_process)
        files_limit_requests(storage->real, bytes);
}

/* A path may come from a damaged pointer file, and must still stay within the run's folder. */
static const char *confine(const char *path)
{
    path += strspn(path, "/");
    for (const char *at = path; (at = strstr(at, "..")); at += 2)
        if ((at == path || at[-1] == '/') && (at[2] == '/' || !at[2]))
            return "";
    return path;
}

static bool is_hidden(struct role_storage *storage, const char *path)
{
    int64_t until =
        storage->bypasses_cache ? -1 : faults_hidden_until(&storage->task->caller, path);
    if (until >= 0)
        network_remind(storage->task, until);
    storage->stale_until = MAX(storage->stale_until, until);
    return until >= 0;
}

static bool misses(struct role_storage *storage, enum lookup lookup, const char *path)
{
    if (lookup == FINDS_NOTHING || !storage->task->sim->storage->names_may_lag)
        return false;
    if (lookup == FINDS_NAME)
        return is_hidden(storage, path);
    int length = (int)(path_last_name(path) - path);
    AUTO_FREE char *folder = xasprintf("%.*s", MAX(length - 1, 0), path);
    return is_hidden(storage, folder);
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

/* Lets the operation's time pass, and faults fire. Its result is set if one makes it fail. */
static struct record arrive(struct role_storage *storage, enum file_op op, const char *path)
{
    struct sim_task *self = storage->task;
    const struct launch *launch = self->sim->live.spec;
    if (!storage->real)
        attach(storage);
    scheduler_spend(self, ops[op].cost);
    save_moments_before_file_op(self);
    scheduler_arrive(self, NULL);
    int64_t delay = faults_file_delay(&self->caller, op);
    if (delay > 0)
        scheduler_sleep(self, delay);
    path = confine(path);
    storage->stale_until = -1;
    storage->bypasses_cache = storage->revalidated;
    storage->revalidated = false;
    int result = faults_file_error(&self->caller, op);
    if (result == 0 && misses(storage, ops[op].lookup, path))
        result = -ENOENT;
    return (struct record){
        .kind = RECORD_FILE,
        .op = op,
        .path = path,
        .result = result,
        .injected = result < 0,
        .host = launch->storage == STORAGE_LOCAL ? launch->hosts.items[self->caller.role] : NULL};
}

static bool is_guarded(const struct sim_launch *sim, enum file_op op)
{
    return ops[op].changes_names || sim->storage->power_may_fail;
}

/* From here to `end` the role neither waits for another nor meets a fault. */
static void enter(struct role_storage *storage, enum file_op op)
{
    struct task_slot *slot = sim_task_slot(storage->task);
    struct sim_launch *sim = storage->task->sim;
    int open = GUARD_OPEN;
    if (is_guarded(sim, op) && !atomic_compare_exchange_strong(&slot->guard, &open, GUARD_HELD))
        for (;;)
            pause(); /* the SIGKILL is on its way */
    atomic_store(&slot->outside, true);
    while (sim->storage->power_may_fail && atomic_exchange(&sim->storage->busy, true))
        sched_yield();
}

static struct record begin(struct role_storage *storage, enum file_op op, const char *path)
{
    struct record record = arrive(storage, op, path);
    enter(storage, op);
    return record;
}

static void set_time(struct role_storage *storage, const char *path, int64_t time)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {time / SECOND, time % SECOND}};
    if (vfs_utimensat(storage->root, path, times, 0) < 0 && !path_is_absent(-errno))
        give_up(storage, "date", path, errno);
}

static void set_parent_time(struct role_storage *storage, const char *path, int64_t time)
{
    AUTO_FREE char *parent = xasprintf("%.*s.", (int)(path_last_name(path) - path), path);
    set_time(storage, parent, time);
}

static void date_change(struct role_storage *storage, struct record *record)
{
    record->file_time = VIRTUAL_EPOCH + scheduler_now(storage->task->sim) +
                        faults_clock_offset(&storage->task->caller);
    if (record->op == FILE_OP_WRITE || record->op == FILE_OP_CREATE || record->op == FILE_OP_MKDIR)
        set_time(storage, record->path, record->file_time);
    if (record->op != FILE_OP_WRITE)
        set_parent_time(storage, record->path, record->file_time);
    if (record->name)
        set_parent_time(storage, record->name, record->file_time);
}

/* Whether a protocol can cause this error. Any other is the machine's, and aborts the run. */
static bool is_protocol_error(int result)
{
    static const int causes[] = {ENOENT,    ENOTDIR, EISDIR,      EEXIST,      EINVAL,
                                 ENOTEMPTY, ENODATA, EWOULDBLOCK, ENAMETOOLONG};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (result == -causes[i])
            return true;
    return false;
}

static int end(struct role_storage *storage, struct record record, int result)
{
    struct sim_task *self = storage->task;
    struct sim_launch *sim = self->sim;
    if (result < 0 && !record.injected && !is_protocol_error(result))
        give_up(storage, file_op_names[record.op], record.path, -result);
    record.result = result < 0 ? result : 0;
    bool changed = result >= 0 && (ops[record.op].changes_names || record.op == FILE_OP_WRITE);
    if (changed)
        date_change(storage, &record);
    history_append(&self->caller, record);
    if (changed) {
        atomic_fetch_add(&sim->storage->changes, 1);
        network_announce_change(self);
    }
    if (sim->storage->power_may_fail)
        atomic_store(&sim->storage->busy, false);
    atomic_store(&sim_task_slot(self)->outside, false);
    if (is_guarded(sim, record.op))
        atomic_store(&sim_task_slot(self)->guard, GUARD_OPEN);
    return result;
}

/* Ends an operation, whose real call is made only if no fault has failed it. */
#define END(storage, record, call)                                                                 \
    end(storage, record, (record).injected ? (record).result : (call))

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
        give_up(storage, "look at", file->path, errno);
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
        begin(storage, mode == FILE_CREATE ? FILE_OP_CREATE : FILE_OP_OPEN, path);
    record.replaces = mode == FILE_CREATE && would_replace(storage, record.path);
    int handle =
        record.injected ? record.result : storage->real->open(storage->real, record.path, mode);
    if (handle < 0)
        return end(storage, record, handle);
    struct open_file *file = VEC_ADD(&storage->open);
    *file = (struct open_file){handle, -1, .path = xstrdup(record.path)};
    bool reads_back = mode == FILE_CREATE && observes(storage);
    if (reads_back || storage->task->sim->storage->power_may_fail)
        record.inode = file->inode = status_of(storage, file).st_ino;
    if (reads_back &&
        (file->read_back = vfs_openat(storage->root, file->path, O_RDONLY | O_CLOEXEC, 0)) < 0 &&
        errno != ENOENT)
        give_up(storage, "open", file->path, errno);
    return end(storage, record, handle);
}

static uint64_t hash_file(struct role_storage *storage, const struct open_file *file, int fd)
{
    uint64_t digest;
    if (fs_digest(fd, &digest) < 0)
        give_up(storage, "read back", file->path, errno);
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
    enter(storage, FILE_OP_WRITE);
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
    return end(storage, record, result);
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
    struct record record = arrive(storage, FILE_OP_WRITE, file->path);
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
    struct record record = begin(storage, FILE_OP_READ, file->path);
    if (record.injected)
        return end(storage, record, record.result);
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
    return end(storage, record, result);
}

static int on_handle(struct files *files, enum file_op op, int handle)
{
    struct role_storage *storage = storage_of(files);
    const struct open_file *file = find_open(storage, handle);
    struct record record = begin(storage, op, file->path);
    struct files *real = storage->real;
    record.inode = file->inode;
    /* A close that fails has still closed. */
    if (record.injected && op == FILE_OP_CLOSE && real->close(real, handle) < 0)
        give_up(storage, "close", file->path, errno);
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
        give_up(storage, "close", file->path, errno);
    free(file->path);
    VEC_REMOVE(&storage->open, file - storage->open.items);
    return result;
}

static int wrapped_rename(struct files *files, const char *from, const char *to)
{
    struct role_storage *storage = storage_of(files);
    struct record record = arrive(storage, FILE_OP_RENAME, from);
    record.name = confine(to);
    if (!record.injected && misses(storage, FINDS_FOLDER, record.name)) {
        record.result = -ENOENT;
        record.injected = true;
    }
    enter(storage, FILE_OP_RENAME);
    record.replaces = would_replace(storage, record.name);
    return END(storage, record, storage->real->rename(storage->real, record.path, record.name));
}

static int on_path(struct files *files, enum file_op op, const char *path)
{
    struct role_storage *storage = storage_of(files);
    struct record record = begin(storage, op, path);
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
    struct record record = begin(storage, FILE_OP_LIST, path);
    size_t first = names->count;
    int result = END(storage, record, storage->real->list(storage->real, record.path, names));
    for (size_t i = names->count; i-- > first && faults_any_condition(&storage->task->caller);) {
        AUTO_FREE char *inner = path_join(record.path, names->items[i]);
        if (is_hidden(storage, inner)) {
            free(names->items[i]);
            VEC_REMOVE(names, i);
        }
    }
    return result;
}

static int wrapped_stat(struct files *files, const char *path, struct file_info *info)
{
    struct role_storage *storage = storage_of(files);
    struct record record = begin(storage, FILE_OP_STAT, path);
    return END(storage, record, storage->real->stat(storage->real, record.path, info));
}

void storage_decode_written(struct role_storage *storage, const char *path, struct buffer *out)
{
    VEC_EACH (file, &storage->open)
        if (file->read_back >= 0 && strcmp(file->path, confine(path)) == 0 &&
            pieces_decode(file->read_back, &storage->task->sim->live.spec->job, out) < 0)
            give_up(storage, "read back", file->path, errno);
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
