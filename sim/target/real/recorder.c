/*
 * A call that may change the folder runs alone. Before it we work out what it names; after it, if
 * it succeeded, we log what it did. Written data is read back from the file, which serves write,
 * writev, sendfile and the rest alike.
 */
#include "sim/target/real/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/disk/crash.h"
#include "sim/target/real/tracked_folder.h"

enum { MOST_WRITTEN_ELSEWHERE = 3 };

struct recorder {
    pid_t writer; /* the thread that wrote last */
    struct recording *recording;
    struct tracked_folder tracked;
    const char *tmpdir;
    const struct tracer_hooks *watcher; /* or NULL */
    int unordered;                      /* calls under way that do not run alone */
};

/* What was learned before a call. */
struct pending_call {
    disk_node node;
    int fd; /* our own, on the call's file */
    struct stat info;
    struct tracee_fd descriptor;
    char *path, *other_path; /* NULL for a name outside the folder */
    uint64_t inode;          /* what the first of those names held, or 0 */
    struct stat parents[2];  /* the folders whose names it changes, inside or outside */
    int parent_count;
    bool creates, unordered;
};

/* Only a folder on our own file system can be moved in later. */
static void note_parent(const struct tracked_folder *tracked, const struct tracee_path *name,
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

static bool writes_through(const struct call *call, const struct pending_call *pending)
{
    return (pending->descriptor.flags & O_DSYNC) || (call->flags & (RWF_DSYNC | RWF_SYNC));
}

static enum tracer_step before_write(struct recorder *recorder, const struct call *call,
                                     struct pending_call *pending, struct error *error)
{
    if (tracee_fd(call->thread, call->file.fd, &pending->descriptor) < 0)
        return unresolved(call, error);
    if (!writes_through(call, pending))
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
    note_parent(&recorder->tracked, &name, pending);
    if (pending->path && lstat(name.text, &info) == 0) {
        if (call->kind == CALL_REMOVE && holds_no_data(&info))
            return TRACER_PASS;
        if (check_size(recorder, &info, error) < 0)
            return TRACER_FAIL;
    }
    if (call->kind == CALL_RENAME) {
        if (tracee_locate(call->thread, call->other, &name) < 0)
            return unresolved(call, error);
        note_parent(&recorder->tracked, &name, pending);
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

static enum tracer_step before(struct recorder *recorder, struct tracer *tracer,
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
    if (size > 0 && writes_through(call, pending))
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

static uint64_t inode_at_name(const struct tracked_folder *tracked,
                              const struct pending_call *pending)
{
    const char *path = pending->path ?: pending->other_path;
    return path ? tracked_inode_at(tracked, path) : 0;
}

/*
 * A call whose thread was killed may have done any part of its work. No other call has changed a
 * name since it began, so the real folder tells what it did.
 */
static int after_kill(struct tracked_folder *tracked, const struct call *call,
                      const struct pending_call *pending, struct error *error)
{
    if (inode_at_name(tracked, pending) != pending->inode)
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
        note_parent(tracked, &name, pending);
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

/* Notes the output so far against the operations that were just logged. */
static void note_output(struct recording *recording, struct tracer *tracer)
{
    struct printed printed = {{UINT64_MAX, UINT64_MAX}};
    if (tracer && recording->printed.count < disk_log_length(recording->log))
        tracer_printed(tracer, printed.sizes);
    while (recording->printed.count < disk_log_length(recording->log))
        VEC_PUSH(&recording->printed, printed);
}

static void pending_free(struct pending_call *pending)
{
    if (pending->fd >= 0)
        close(pending->fd);
    free(pending->path);
    free(pending->other_path);
}

static enum tracer_step enter(void *context, struct tracer *tracer, const struct call *call,
                              void **kept, struct error *error)
{
    struct recorder *recorder = context;
    const struct tracer_hooks *watcher = recorder->watcher;
    if (watcher && watcher->enter(watcher->context, tracer, call, kept, error) == TRACER_FAIL)
        return TRACER_FAIL;
    if (call->kind >= CALL_STAT)
        return TRACER_PASS; /* it changes nothing */
    struct pending_call pending = {.node = DISK_NO_NODE, .fd = -1};
    disk_log_set_time(recorder->tracked.log, clock_ns(CLOCK_REALTIME));
    enum tracer_step step = before(recorder, tracer, call, &pending, error);
    /* Removals are checked too, since a new socket can be told from a file only while it exists. */
    if ((step > TRACER_PASS || call->kind == CALL_REMOVE) && recorder->unordered == 0 &&
        tracked_check_untraced(&recorder->tracked, error) < 0)
        step = TRACER_FAIL;
    if (step > TRACER_PASS && tracked_collect_stores(&recorder->tracked, tracer, error) < 0)
        step = TRACER_FAIL;
    note_output(recorder->recording, tracer);
    if (step > TRACER_PASS) {
        pending.inode = inode_at_name(&recorder->tracked, &pending);
        *kept = xmemdup(&pending, sizeof pending);
        recorder->unordered += pending.unordered;
    } else {
        pending_free(&pending);
    }
    return step;
}

/* The command's first process leads a session of its own. */
static void note_origin(struct recorder *recorder, const struct call *call,
                        const struct pending_call *pending)
{
    struct recording *recording = recorder->recording;
    if (call->kind == CALL_RENAME || call->kind == CALL_LINK)
        recording->moves_in |= !pending->path || !pending->other_path;
    if ((call->kind == CALL_WRITE || call->kind == CALL_COPY) && call->thread != recorder->writer) {
        recorder->writer = call->thread;
        recording->child_writes |= process_of_thread(call->thread) != getsid(call->thread);
    }
}

static int leave(void *context, struct tracer *tracer, const struct call *call, void *kept,
                 int64_t result, struct error *error)
{
    struct recorder *recorder = context;
    struct pending_call *pending = kept;
    recorder->unordered -= pending->unordered;
    size_t logged = disk_log_length(recorder->tracked.log);
    int status = result < 0 ? after_failure(&recorder->tracked, call, pending, result, error)
                            : after(recorder, call, pending, result, error);
    if (disk_log_length(recorder->tracked.log) > logged)
        note_origin(recorder, call, pending);
    for (int i = 0; result >= 0 && i < pending->parent_count; i++)
        tracked_note_written(&recorder->tracked, &pending->parents[i]);
    tracked_check_untraced(&recorder->tracked, NULL);
    note_output(recorder->recording, tracer);
    pending_free(pending);
    free(pending);
    return status;
}

static int check_replay(const struct disk_log *log, const char *root, struct error *error)
{
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_KILL, disk_log_length(log)});
    struct disk_state state;
    disk_crash_state(crash, 0, &state);
    int difference = disk_state_compare(&state, root, error);
    disk_state_free(&state);
    disk_crash_free(crash);
    if (difference <= 0)
        return difference;
    error_prepend(error, "the real folder differs from its replay");
    return fail_as_incomplete(error);
}

int record_command(const struct traced_command *command, const char *root, const char *spool_folder,
                   struct recording *recording, struct error *error)
{
    return record_watched(command, root, spool_folder, NULL, recording, error);
}

struct recorder *recorder_open(const char *root, const char *tmpdir, const char *spool_folder,
                               struct recording *recording, struct error *error)
{
    *recording = (struct recording){.log = disk_log_new(spool_folder, error)};
    if (!recording->log)
        return NULL;
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.recording = recording, .tmpdir = tmpdir};
    int status = tracked_start(&recorder->tracked, root, recording->log, error);
    recording->first_op = disk_log_length(recording->log);
    while (recording->printed.count < recording->first_op)
        VEC_PUSH(&recording->printed, (struct printed){0});
    if (status == 0)
        return recorder;
    recorder_close(recorder);
    return NULL;
}

struct tracer_hooks recorder_hooks(struct recorder *recorder)
{
    return (struct tracer_hooks){CALLS_THAT_CHANGE, recorder, enter, leave};
}

const struct tracked_folder *recorder_folder(const struct recorder *recorder)
{
    return &recorder->tracked;
}

int recorder_verify(struct recorder *recorder, struct error *error)
{
    if (tracked_collect_stores(&recorder->tracked, NULL, error) < 0 ||
        tracked_check_untraced(&recorder->tracked, error) < 0)
        return -1;
    return check_replay(recorder->recording->log, recorder->tracked.root, error);
}

void recorder_close(struct recorder *recorder)
{
    note_output(recorder->recording, NULL);
    recorder->recording->saw_stores = recorder->tracked.saw_stores;
    tracked_free(&recorder->tracked);
    free(recorder);
}

int record_watched(const struct traced_command *command, const char *root, const char *spool_folder,
                   const struct tracer_hooks *watcher, struct recording *recording,
                   struct error *error)
{
    struct recorder *recorder =
        recorder_open(root, command->tmpdir, spool_folder, recording, error);
    if (!recorder)
        return -1;
    recorder->watcher = watcher;
    struct tracer_hooks hooks = recorder_hooks(recorder);
    hooks.sets |= watcher ? watcher->sets : 0;
    int status = tracer_run(command, &hooks, &recording->end, error);
    if (status == 0)
        status = recorder_verify(recorder, error);
    recording->incomplete = status < 0 && error->code == ERROR_INCOMPLETE;
    recorder_close(recorder);
    return status;
}

void recording_free(struct recording *recording)
{
    disk_log_free(recording->log);
    VEC_FREE(&recording->printed);
    strings_free(&recording->written_elsewhere);
}
