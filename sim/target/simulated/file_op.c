#include "sim/target/simulated/file_op.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/vfs.h"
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

void storage_give_up(struct role_storage *storage, const char *verb, const char *path, int cause)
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
        storage_give_up(storage, "open", "the storage", errno);
    if (self->sim->live.options->in_process) {
        storage->real = memory_files_create(storage->root);
        return;
    }
    /* Rings use locked memory, so a role may be refused one although the harness was not. */
    struct io_options io = self->sim->storage->io;
    if (io.engine == IO_URING)
        io.engine = self->sim->live.spec->io.engine;
    if (!(storage->real = files_create(root, &io, &error))) {
        self->sim->fatal.code = error.code;
        sim_task_abort(self, 0, "%s", error.text);
    }
}

const char *storage_confine(const char *path)
{
    path += strspn(path, "/");
    for (const char *at = path; (at = strstr(at, "..")); at += 2)
        if ((at == path || at[-1] == '/') && (at[2] == '/' || !at[2]))
            return "";
    return path;
}

bool storage_hides(struct role_storage *storage, const char *path)
{
    int64_t until =
        storage->bypasses_cache ? -1 : faults_hidden_until(&storage->task->caller, path);
    if (until >= 0)
        network_remind(storage->task, until);
    storage->stale_until = MAX(storage->stale_until, until);
    return until >= 0;
}

bool storage_hides_folder_of(struct role_storage *storage, const char *path)
{
    int length = (int)(path_last_name(path) - path);
    AUTO_FREE char *folder = xasprintf("%.*s", MAX(length - 1, 0), path);
    return storage_hides(storage, folder);
}

static bool misses(struct role_storage *storage, enum lookup lookup, const char *path)
{
    if (lookup == FINDS_NOTHING || !storage->task->sim->storage->names_may_lag)
        return false;
    return (lookup == FINDS_NAME ? storage_hides : storage_hides_folder_of)(storage, path);
}

struct record file_op_arrive(struct role_storage *storage, enum file_op op, const char *path)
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
    path = storage_confine(path);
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

void file_op_enter(struct role_storage *storage, enum file_op op)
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

struct record file_op_begin(struct role_storage *storage, enum file_op op, const char *path)
{
    struct record record = file_op_arrive(storage, op, path);
    file_op_enter(storage, op);
    return record;
}

static void set_time(struct role_storage *storage, const char *path, int64_t time)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {time / SECOND, time % SECOND}};
    if (vfs_utimensat(storage->root, path, times, 0) < 0 && !path_is_absent(-errno))
        storage_give_up(storage, "date", path, errno);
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

int file_op_end(struct role_storage *storage, struct record record, int result)
{
    struct sim_task *self = storage->task;
    struct sim_launch *sim = self->sim;
    if (result < 0 && !record.injected && !is_protocol_error(result))
        storage_give_up(storage, file_op_names[record.op], record.path, -result);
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
