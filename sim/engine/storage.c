#include "sim/engine/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/engine/faults.h"
#include "sim/engine/scheduler.h"
#include "sim/util/fs.h"

/* Files are dated by virtual time, from 2020, so that an order by file time replays too. */
#define VIRTUAL_EPOCH (INT64_C(1577836800) * SECOND)

static const struct {
    int64_t cost;
    bool changes_names;
} ops[FILE_OPS] = {
    [FILE_OP_OPEN] = {COST_LOOKUP},
    [FILE_OP_CREATE] = {COST_NAME_CHANGE, true},
    [FILE_OP_WRITE] = {COST_WRITE},
    [FILE_OP_READ] = {COST_READ},
    [FILE_OP_SYNC] = {COST_SYNC},
    [FILE_OP_LOCK] = {COST_LOOKUP},
    [FILE_OP_CLOSE] = {COST_LOOKUP},
    [FILE_OP_RENAME] = {COST_NAME_CHANGE, true},
    [FILE_OP_UNLINK] = {COST_NAME_CHANGE, true},
    [FILE_OP_MKDIR] = {COST_NAME_CHANGE, true},
    [FILE_OP_RMDIR] = {COST_NAME_CHANGE, true},
    [FILE_OP_LIST] = {COST_LOOKUP},
    [FILE_OP_STAT] = {COST_LOOKUP},
};

static struct role_storage *storage_of(struct files *files)
{
    return (struct role_storage *)files;
}

static bool observes(const struct role_storage *storage)
{
    return !storage->agent->world->options.unobserved;
}

static _Noreturn void give_up(struct role_storage *storage, const char *verb, const char *path,
                              int cause)
{
    const char *hint = cause == ENOSPC || cause == EDQUOT
                           ? "; free some space, or set TMPDIR to a larger disk"
                       : cause == EMFILE ? "; raise the limit with ulimit -n"
                                         : "";
    agent_abort(storage->agent, "cannot %s %s in %s: %s%s", verb, path,
                storage->agent->world->folder, strerror(cause), hint);
}

static void attach(struct role_storage *storage)
{
    struct agent *agent = storage->agent;
    char *root = world_storage_root(agent->world, agent->role);
    struct error error;
    if ((storage->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        give_up(storage, "open", "the storage", errno);
    if (!(storage->real = files_create(root, &agent->world->io, &error)))
        agent_abort(agent, "%s", error.text);
    free(root);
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

static struct record begin(struct role_storage *storage, enum file_op op, const char *path)
{
    struct agent *agent = storage->agent;
    const struct launch *launch = agent->world->launch;
    if (!storage->real)
        attach(storage);
    scheduler_spend(agent, ops[op].cost);
    faults_notice(agent, AT_FILE_OP, NULL, 0);
    int open = GUARD_OPEN;
    if (ops[op].changes_names &&
        !atomic_compare_exchange_strong(&agent_slot(agent)->guard, &open, GUARD_HELD))
        for (;;)
            pause(); /* the SIGKILL is on its way */
    atomic_store(&agent_slot(agent)->outside, true);
    return (struct record){
        .kind = RECORD_FILE,
        .op = op,
        .path = confine(path),
        .host = launch->storage == STORAGE_LOCAL ? launch->hosts.items[agent->role] : NULL};
}

static void set_time(struct role_storage *storage, const char *path)
{
    const struct world *world = storage->agent->world;
    int64_t now = VIRTUAL_EPOCH + scheduler_now(world);
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {now / SECOND, now % SECOND}};
    if (!world->options.free && utimensat(storage->root, path, times, 0) < 0 &&
        !path_is_absent(-errno))
        give_up(storage, "date", path, errno);
}

static void set_parent_time(struct role_storage *storage, const char *path)
{
    char *parent = xasprintf("%.*s.", (int)(path_last_name(path) - path), path);
    set_time(storage, parent);
    free(parent);
}

static void announce_change(struct role_storage *storage, const struct record *record)
{
    struct agent *agent = storage->agent;
    struct world *world = agent->world;
    if (record->op == FILE_OP_WRITE || record->op == FILE_OP_CREATE || record->op == FILE_OP_MKDIR)
        set_time(storage, record->path);
    if (record->op != FILE_OP_WRITE)
        set_parent_time(storage, record->path);
    if (record->name)
        set_parent_time(storage, record->name);
    atomic_fetch_add(&world->storage_changes, 1);
    for (int task = 0; task < world->supervisor; task++)
        if (task != agent->task && atomic_load(&world->tasks[task].watching) &&
            atomic_exchange(&world->tasks[task].watching, false))
            agent_post(agent, task, MESSAGE_STORAGE_CHANGED, 0, NULL, 0);
}

/* Errors that a protocol's own acts can cause. Any other is this machine's, and no verdict. */
static bool is_protocols_own(int result)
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
    struct agent *agent = storage->agent;
    if (result < 0 && !is_protocols_own(result))
        give_up(storage, file_op_names[record.op], record.path, -result);
    record.result = result < 0 ? result : 0;
    agent_record(agent, record);
    if (result >= 0 && (ops[record.op].changes_names || record.op == FILE_OP_WRITE))
        announce_change(storage, &record);
    atomic_store(&agent_slot(agent)->outside, false);
    if (ops[record.op].changes_names)
        atomic_store(&agent_slot(agent)->guard, GUARD_OPEN);
    return result;
}

static struct open_file *find_open(struct role_storage *storage, int handle)
{
    VEC_EACH (file, &storage->open)
        if (file->handle == handle)
            return file;
    agent_abort(storage->agent, "a role used the handle %d, which is not open", handle);
}

static void prepare_read_back(struct role_storage *storage, struct open_file *file)
{
    struct stat status;
    if (fstat(file->handle, &status) < 0)
        give_up(storage, "look at", file->path, errno);
    file->inode = status.st_ino;
    file->read_back = openat(storage->root, file->path, O_RDONLY | O_CLOEXEC);
    if (file->read_back < 0 && errno != ENOENT)
        give_up(storage, "open", file->path, errno);
}

static int wrapped_open(struct files *files, const char *path, enum file_mode mode)
{
    struct role_storage *storage = storage_of(files);
    struct record record =
        begin(storage, mode == FILE_CREATE ? FILE_OP_CREATE : FILE_OP_OPEN, path);
    int handle = storage->real->open(storage->real, record.path, mode);
    if (handle >= 0) {
        struct open_file *file = VEC_ADD(&storage->open);
        *file = (struct open_file){handle, -1, xstrdup(record.path)};
        if (mode == FILE_CREATE && observes(storage))
            prepare_read_back(storage, file);
        record.inode = file->inode;
    }
    return end(storage, record, handle);
}

static uint64_t hash_file(struct role_storage *storage, const struct open_file *file, int fd)
{
    uint64_t digest;
    if (fs_digest(fd, &digest) < 0)
        give_up(storage, "read back", file->path, errno);
    return digest;
}

static int wrapped_write(struct files *files, int handle, const struct transfer *transfer)
{
    struct role_storage *storage = storage_of(files);
    struct open_file *file = find_open(storage, handle);
    struct record record = begin(storage, FILE_OP_WRITE, file->path);
    int result = storage->real->write(storage->real, handle, transfer);
    for (size_t i = 0; i < transfer->count; i++)
        record.number += (int64_t)transfer->pieces[i].size;
    record.inode = file->inode;
    record.content = storage->last_written =
        file->read_back < 0 ? 0 : hash_file(storage, file, file->read_back);
    return end(storage, record, result);
}

static int wrapped_read(struct files *files, int handle, const struct transfer *transfer)
{
    struct role_storage *storage = storage_of(files);
    struct open_file *file = find_open(storage, handle);
    struct record record = begin(storage, FILE_OP_READ, file->path);
    int result = storage->real->read(storage->real, handle, transfer);
    uint64_t changes = atomic_load(&storage->agent->world->storage_changes) + 1;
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
    return end(storage, record,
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
    if (file->read_back >= 0 && close(file->read_back) < 0)
        give_up(storage, "close", file->path, errno);
    free(file->path);
    VEC_REMOVE(&storage->open, file - storage->open.items);
    return result;
}

static int wrapped_rename(struct files *files, const char *from, const char *to)
{
    struct role_storage *storage = storage_of(files);
    struct record record = begin(storage, FILE_OP_RENAME, from);
    record.name = confine(to);
    return end(storage, record, storage->real->rename(storage->real, record.path, record.name));
}

static int on_path(struct files *files, enum file_op op, const char *path)
{
    struct role_storage *storage = storage_of(files);
    struct record record = begin(storage, op, path);
    struct files *real = storage->real;
    return end(storage, record,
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
    return end(storage, record, storage->real->list(storage->real, record.path, names));
}

static int wrapped_stat(struct files *files, const char *path, struct file_info *info)
{
    struct role_storage *storage = storage_of(files);
    struct record record = begin(storage, FILE_OP_STAT, path);
    return end(storage, record, storage->real->stat(storage->real, record.path, info));
}

void storage_init(struct role_storage *storage, struct agent *agent)
{
    *storage = (struct role_storage){{wrapped_open, wrapped_write, wrapped_read, wrapped_sync,
                                      wrapped_lock, wrapped_close, wrapped_rename, wrapped_unlink,
                                      wrapped_mkdir, wrapped_rmdir, wrapped_list, wrapped_stat},
                                     agent};
}
