#include "sim/target/real/pending_call.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

void pending_free(struct pending_call *pending)
{
    if (pending->fd >= 0)
        close(pending->fd);
    free(pending->path);
    free(pending->other_path);
}

bool pending_writes_through(const struct call *call, const struct pending_call *pending)
{
    return (pending->descriptor.flags & O_DSYNC) || (call->flags & (RWF_DSYNC | RWF_SYNC));
}

uint64_t pending_inode_now(const struct tracked_folder *tracked, const struct pending_call *pending)
{
    const char *path = pending->path ?: pending->other_path;
    return path ? tracked_inode_at(tracked, path) : 0;
}

/* Only a folder on our own file system can be moved in later. */
void pending_note_parent(const struct tracked_folder *tracked, const struct tracee_path *name,
                         struct pending_call *pending)
{
    struct tracee_path folder = tracee_folder_of(name);
    struct stat *info = &pending->parents[pending->parent_count];
    if (stat(folder.text, info) == 0 && info->st_dev == tracked->device)
        pending->parent_count++;
}

/* The final comparison misses a file that is deleted before it, so sizes are checked meanwhile. */
static int check_size(const struct recorder *recorder, const struct stat *info, struct error *error)
{
    disk_node node = tracked_node(&recorder->tracked, info);
    if (node == DISK_NO_NODE || !S_ISREG(info->st_mode) || recorder->unordered > 0 ||
        (uint64_t)info->st_size == disk_size(recorder->tracked.log, node))
        return 0;
    char *path = disk_path(recorder->tracked.log, node);
    fail_as_unseen(path, error);
    free(path);
    return -1;
}

/* We could not look at a call's file. Mostly that means that the call is about to fail too. */
static enum tracer_step unresolved(const struct call *call, struct error *error)
{
    if (tracee_is_hidden(call->thread))
        return fail(error, "process %d forbids inspection, so its writes cannot be recorded",
                    call->thread);
    return TRACER_PASS;
}

static enum tracer_step hold_file(const struct call *call, int flags, struct pending_call *pending,
                                  struct error *error)
{
    struct tracee_path path;
    if (tracee_locate(call->thread, call->file, &path) == 0 &&
        (pending->fd = open(path.text, flags | O_CLOEXEC)) >= 0)
        return TRACER_FOLLOW_ALONE;
    if (errno == ENOENT || errno == ESRCH)
        return TRACER_PASS; /* its process was killed just now */
    return fail_errno(error, errno, "cannot read back a file that process %d writes", call->thread);
}

static enum tracer_step before_write(struct recorder *recorder, const struct call *call,
                                     struct pending_call *pending, struct error *error)
{
    if (tracee_fd(call->thread, call->file.fd, &pending->descriptor) < 0)
        return unresolved(call, error);
    if (!pending_writes_through(call, pending))
        tracked_note_written(&recorder->tracked, &pending->info);
    if (pending->node == DISK_NO_NODE)
        return TRACER_PASS;
    enum tracer_step step = hold_file(call, O_RDONLY, pending, error);
    /* A copy from a pipe may wait for a writer, which must not be held back meanwhile. */
    struct stat source;
    pending->unordered = step == TRACER_FOLLOW_ALONE && call->kind == CALL_COPY &&
                         tracee_stat(call->thread, call->other, &source) == 0 &&
                         !S_ISREG(source.st_mode);
    return pending->unordered ? TRACER_FOLLOW : step;
}

static enum tracer_step before_mmap(const struct recorder *recorder, const struct call *call,
                                    struct pending_call *pending, struct error *error)
{
    /* The descriptor decides, not the protection, which mprotect can change. */
    if (tracee_fd(call->thread, call->file.fd, &pending->descriptor) < 0)
        return unresolved(call, error);
    if ((pending->descriptor.flags & O_ACCMODE) != O_RDWR)
        return TRACER_PASS;
    enum tracer_step step = hold_file(call, O_RDONLY, pending, error);
    /* Data loaders map shared memory for every batch, and none of it can be moved to our disk. */
    struct statfs system;
    if (step > TRACER_PASS && pending->node == DISK_NO_NODE &&
        pending->info.st_dev != recorder->tracked.device && fstatfs(pending->fd, &system) == 0 &&
        system.f_type == TMPFS_MAGIC)
        return TRACER_PASS;
    return step;
}

/* For the calls that act on a file, whatever its name. */
static enum tracer_step before_file_call(struct recorder *recorder, struct tracer *tracer,
                                         const struct call *call, struct pending_call *pending,
                                         struct error *error)
{
    struct tracee_path path;
    if (tracee_locate(call->thread, call->file, &path) < 0 ||
        (call->no_follow ? lstat : stat)(path.text, &pending->info) < 0)
        return unresolved(call, error);
    /* What it prints may say that a save is done, so the save's stores must be logged first. */
    if (tracer_is_output(tracer, &pending->info))
        return tracked_collect_stores(&recorder->tracked, tracer, error) < 0 ? TRACER_FAIL
                                                                             : TRACER_PASS;
    bool is_file = S_ISREG(pending->info.st_mode);
    pending->node = tracked_node(&recorder->tracked, &pending->info);
    if (pending->node == DISK_NO_NODE && pending->info.st_dev != recorder->tracked.device &&
        !(is_file && call->kind != CALL_SYNCFS))
        return TRACER_PASS;
    if (check_size(recorder, &pending->info, error) < 0)
        return TRACER_FAIL;
    switch (call->kind) {
    case CALL_WRITE:
    case CALL_COPY:
        return is_file ? before_write(recorder, call, pending, error) : TRACER_PASS;
    case CALL_MMAP:
        return is_file ? before_mmap(recorder, call, pending, error) : TRACER_PASS;
    case CALL_TRUNCATE:
    case CALL_ALLOCATE:
        tracked_note_written(&recorder->tracked, &pending->info);
        return is_file && pending->node != DISK_NO_NODE ? hold_file(call, O_RDONLY, pending, error)
                                                        : TRACER_PASS;
    case CALL_CHMOD:
    case CALL_TOUCH:
        return pending->node != DISK_NO_NODE
                   ? hold_file(call, O_PATH | (call->no_follow ? O_NOFOLLOW : 0), pending, error)
                   : TRACER_PASS;
    default:
        return TRACER_FOLLOW_ALONE;
    }
}

static enum tracer_step before_open(const struct recorder *recorder, const struct call *call,
                                    struct pending_call *pending, struct error *error)
{
    if (!(call->flags & (O_CREAT | O_TRUNC)))
        return TRACER_PASS;
    struct tracee_path name;
    if (tracee_locate(call->thread, call->file, &name) < 0)
        return unresolved(call, error);
    if (stat(name.text, &pending->info) < 0) {
        pending->creates = errno == ENOENT;
        if (!pending->creates)
            return unresolved(call, error);
        pending->path = tracked_path(&recorder->tracked, &name);
        return TRACER_FOLLOW_ALONE;
    }
    /* Opening a FIFO waits for its other end, which must not be held back. */
    if (!S_ISREG(pending->info.st_mode))
        return TRACER_PASS;
    return check_size(recorder, &pending->info, error) < 0 ? TRACER_FAIL : TRACER_FOLLOW_ALONE;
}

static enum tracer_step before_name_call(const struct recorder *recorder, const struct call *call,
                                         struct pending_call *pending, struct error *error)
{
    struct tracee_path name;
    struct stat info;
    if (tracee_locate(call->thread, call->file, &name) < 0)
        return unresolved(call, error);
    pending->path = tracked_path(&recorder->tracked, &name);
    pending_note_parent(&recorder->tracked, &name, pending);
    if (pending->path && lstat(name.text, &info) == 0) {
        if (call->kind == CALL_REMOVE && holds_no_data(&info))
            return TRACER_PASS;
        if (check_size(recorder, &info, error) < 0)
            return TRACER_FAIL;
    }
    if (call->kind == CALL_RENAME) {
        if (tracee_locate(call->thread, call->other, &name) < 0)
            return unresolved(call, error);
        pending_note_parent(&recorder->tracked, &name, pending);
        if (lstat(name.text, &info) == 0 && !holds_no_data(&info))
            pending->other_path = tracked_path(&recorder->tracked, &name);
    }
    return pending->path || pending->other_path || pending->parent_count > 0 ? TRACER_FOLLOW_ALONE
                                                                             : TRACER_PASS;
}

/* Linux AIO finishes its writes at moments that no call marks. */
static enum tracer_step before_aio(struct recorder *recorder, const struct call *call,
                                   struct error *error)
{
    for (uint64_t i = 0, address; i < call->args[1]; i++) {
        struct iocb request;
        struct stat info;
        if (tracee_read(call->thread, call->args[2] + i * sizeof address, &address,
                        sizeof address) < 0 ||
            tracee_read(call->thread, address, &request, sizeof request) < 0 ||
            tracee_stat(call->thread, (struct file_argument){(int)request.aio_fildes}, &info) < 0)
            return unresolved(call, error);
        if (request.aio_lio_opcode != IOCB_CMD_PWRITE && request.aio_lio_opcode != IOCB_CMD_PWRITEV)
            continue;
        tracked_note_written(&recorder->tracked, &info);
        disk_node node = tracked_node(&recorder->tracked, &info);
        if (node != DISK_NO_NODE) {
            char *path = disk_path(recorder->tracked.log, node);
            error_format(error, "%s is written with io_submit, which cannot be recorded", path);
            free(path);
            return TRACER_FAIL;
        }
    }
    return TRACER_PASS;
}

enum tracer_step pending_resolve(struct recorder *recorder, struct tracer *tracer,
                                 const struct call *call, struct pending_call *pending,
                                 struct error *error)
{
    switch (call->kind) {
    case CALL_OPEN:
        return before_open(recorder, call, pending, error);
    case CALL_MAKE:
    case CALL_LINK:
    case CALL_REMOVE:
    case CALL_RENAME:
        return before_name_call(recorder, call, pending, error);
    case CALL_BIND:
        return TRACER_PASS;
    case CALL_AIO:
        return before_aio(recorder, call, error);
    case CALL_SYNC:
        return TRACER_FOLLOW_ALONE;
    case CALL_MSYNC:
        if (!(call->flags & MS_SYNC) || recorder->tracked.mapped.count == 0)
            return TRACER_PASS;
        return tracked_msync(&recorder->tracked, call->thread, call->args[0],
                             call->args[0] + call->args[1], false, error) < 0
                   ? TRACER_FAIL
                   : TRACER_FOLLOW_ALONE;
    default:
        return before_file_call(recorder, tracer, call, pending, error);
    }
}
