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
#include "sim/target/real/mirror.h"

enum { MOST_WRITTEN_ELSEWHERE = 3 };

struct recorder {
    struct recording *recording;
    struct mirror mirror;
    const char *tmpdir;
    int unordered; /* calls under way that do not run alone */
};

/* What was learned before a call. */
struct pending_call {
    disk_node node;
    int fd; /* our own, on the call's file */
    struct stat info;
    struct tracee_fd descriptor;
    char *path, *other_path; /* NULL for a name outside the folder */
    struct stat parents[2];  /* the folders whose names it changes, inside or outside */
    int parent_count;
    bool creates, unordered;
};

/* Only a folder on our own file system can be moved in later. */
static void note_parent(const struct mirror *mirror, const struct tracee_path *name,
                        struct pending_call *note)
{
    struct tracee_path folder = tracee_folder_of(name);
    struct stat *info = &note->parents[note->parent_count];
    if (stat(folder.text, info) == 0 && info->st_dev == mirror->device)
        note->parent_count++;
}

/* The comparison at the end cannot vouch for a file that is gone by then, so look on the way. */
static int check_size(const struct recorder *recorder, const struct stat *info, struct error *error)
{
    disk_node node = mirror_node(&recorder->mirror, info);
    if (node == DISK_NO_NODE || !S_ISREG(info->st_mode) || recorder->unordered > 0 ||
        (uint64_t)info->st_size == disk_size(recorder->mirror.log, node))
        return 0;
    char *path = disk_path(recorder->mirror.log, node);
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

static enum tracer_step hold_file(const struct call *call, int flags, struct pending_call *note,
                                  struct error *error)
{
    struct tracee_path path;
    if (tracee_locate(call->thread, call->file, &path) == 0 &&
        (note->fd = open(path.text, flags | O_CLOEXEC)) >= 0)
        return TRACER_FOLLOW_ALONE;
    if (errno == ENOENT || errno == ESRCH)
        return TRACER_PASS; /* its process was killed just now */
    return fail_errno(error, errno, "cannot read back a file that process %d writes", call->thread);
}

static bool writes_through(const struct call *call, const struct pending_call *note)
{
    return (note->descriptor.flags & O_DSYNC) || (call->flags & (RWF_DSYNC | RWF_SYNC));
}

static enum tracer_step before_write(struct recorder *recorder, const struct call *call,
                                     struct pending_call *note, struct error *error)
{
    if (tracee_fd(call->thread, call->file.fd, &note->descriptor) < 0)
        return unresolved(call, error);
    if (!writes_through(call, note))
        mirror_note_written(&recorder->mirror, &note->info);
    if (note->node == DISK_NO_NODE)
        return TRACER_PASS;
    enum tracer_step step = hold_file(call, O_RDONLY, note, error);
    /* A copy from a pipe may wait for a writer, which must not be held back meanwhile. */
    struct stat source;
    note->unordered = step == TRACER_FOLLOW_ALONE && call->kind == CALL_COPY &&
                      tracee_stat(call->thread, call->other, &source) == 0 &&
                      !S_ISREG(source.st_mode);
    return note->unordered ? TRACER_FOLLOW : step;
}

static enum tracer_step before_mmap(const struct recorder *recorder, const struct call *call,
                                    struct pending_call *note, struct error *error)
{
    /* The descriptor decides, not the protection, which mprotect can change. */
    if (tracee_fd(call->thread, call->file.fd, &note->descriptor) < 0)
        return unresolved(call, error);
    if ((note->descriptor.flags & O_ACCMODE) != O_RDWR)
        return TRACER_PASS;
    enum tracer_step step = hold_file(call, O_RDONLY, note, error);
    /* Data loaders map shared memory for every batch, and none of it can be moved to our disk. */
    struct statfs system;
    if (step > TRACER_PASS && note->node == DISK_NO_NODE &&
        note->info.st_dev != recorder->mirror.device && fstatfs(note->fd, &system) == 0 &&
        system.f_type == TMPFS_MAGIC)
        return TRACER_PASS;
    return step;
}

/* For the calls that act on a file, whatever its name. */
static enum tracer_step before_file_call(struct recorder *recorder, struct tracer *tracer,
                                         const struct call *call, struct pending_call *note,
                                         struct error *error)
{
    if (tracee_stat(call->thread, call->file, &note->info) < 0)
        return unresolved(call, error);
    /* What it prints may say that a save is done, so the save's stores must be logged first. */
    if (tracer_is_output(tracer, &note->info))
        return mirror_collect_stores(&recorder->mirror, tracer, error) < 0 ? TRACER_FAIL
                                                                           : TRACER_PASS;
    bool is_file = S_ISREG(note->info.st_mode);
    note->node = mirror_node(&recorder->mirror, &note->info);
    if (note->node == DISK_NO_NODE && note->info.st_dev != recorder->mirror.device &&
        !(is_file && call->kind != CALL_SYNCFS))
        return TRACER_PASS;
    if (check_size(recorder, &note->info, error) < 0)
        return TRACER_FAIL;
    switch (call->kind) {
    case CALL_WRITE:
    case CALL_COPY:
        return is_file ? before_write(recorder, call, note, error) : TRACER_PASS;
    case CALL_MMAP:
        return is_file ? before_mmap(recorder, call, note, error) : TRACER_PASS;
    case CALL_TRUNCATE:
    case CALL_ALLOCATE:
        mirror_note_written(&recorder->mirror, &note->info);
        return is_file && note->node != DISK_NO_NODE ? hold_file(call, O_RDONLY, note, error)
                                                     : TRACER_PASS;
    case CALL_CHMOD:
    case CALL_TOUCH:
        return note->node != DISK_NO_NODE ? hold_file(call, O_PATH, note, error) : TRACER_PASS;
    default:
        return TRACER_FOLLOW_ALONE;
    }
}

static enum tracer_step before_open(const struct recorder *recorder, const struct call *call,
                                    struct pending_call *note, struct error *error)
{
    if (!(call->flags & (O_CREAT | O_TRUNC)))
        return TRACER_PASS;
    if (tracee_stat(call->thread, call->file, &note->info) < 0) {
        note->creates = errno == ENOENT;
        return note->creates ? TRACER_FOLLOW_ALONE : unresolved(call, error);
    }
    /* Opening a FIFO waits for its other end, which must not be held back. */
    if (!S_ISREG(note->info.st_mode))
        return TRACER_PASS;
    return check_size(recorder, &note->info, error) < 0 ? TRACER_FAIL : TRACER_FOLLOW_ALONE;
}

static enum tracer_step before_name_call(const struct recorder *recorder, const struct call *call,
                                         struct pending_call *note, struct error *error)
{
    struct tracee_path name;
    struct stat info;
    if (tracee_locate(call->thread, call->file, &name) < 0)
        return unresolved(call, error);
    note->path = mirror_path(&recorder->mirror, &name);
    note_parent(&recorder->mirror, &name, note);
    if (note->path && lstat(name.text, &info) == 0) {
        if (call->kind == CALL_REMOVE && holds_no_data(&info))
            return TRACER_PASS;
        if (check_size(recorder, &info, error) < 0)
            return TRACER_FAIL;
    }
    if (call->kind == CALL_RENAME) {
        if (tracee_locate(call->thread, call->other, &name) < 0)
            return unresolved(call, error);
        note_parent(&recorder->mirror, &name, note);
        if (lstat(name.text, &info) == 0 && !holds_no_data(&info))
            note->other_path = mirror_path(&recorder->mirror, &name);
    }
    return note->path || note->other_path || note->parent_count > 0 ? TRACER_FOLLOW_ALONE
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
        mirror_note_written(&recorder->mirror, &info);
        disk_node node = mirror_node(&recorder->mirror, &info);
        if (node != DISK_NO_NODE) {
            char *path = disk_path(recorder->mirror.log, node);
            error_format(error, "%s is written with io_submit, which cannot be recorded", path);
            free(path);
            return TRACER_FAIL;
        }
    }
    return TRACER_PASS;
}

static enum tracer_step before(struct recorder *recorder, struct tracer *tracer,
                               const struct call *call, struct pending_call *note,
                               struct error *error)
{
    switch (call->kind) {
    case CALL_OPEN:
        return before_open(recorder, call, note, error);
    case CALL_MAKE:
    case CALL_LINK:
    case CALL_REMOVE:
    case CALL_RENAME:
        return before_name_call(recorder, call, note, error);
    case CALL_AIO:
        return before_aio(recorder, call, error);
    case CALL_SYNC:
        return TRACER_FOLLOW_ALONE;
    case CALL_MSYNC:
        if (!(call->flags & MS_SYNC) || recorder->mirror.mapped.count == 0)
            return TRACER_PASS;
        return mirror_msync(&recorder->mirror, call->thread, call->args[0],
                            call->args[0] + call->args[1], false, error) < 0
                   ? TRACER_FAIL
                   : TRACER_FOLLOW_ALONE;
    default:
        return before_file_call(recorder, tracer, call, note, error);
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

static int after_open(struct recorder *recorder, const struct call *call, struct pending_call *note,
                      int fd, struct error *error)
{
    struct mirror *mirror = &recorder->mirror;
    struct stat info;
    struct tracee_path name;
    if (tracee_stat(call->thread, (struct file_argument){fd}, &info) < 0 ||
        !S_ISREG(info.st_mode) || tracee_name_of(call->thread, fd, &name) < 0)
        return 0;
    if (note->creates)
        note_parent(mirror, &name, note);
    disk_node node = mirror_node(mirror, &info);
    if (node != DISK_NO_NODE) {
        if ((call->flags & O_TRUNC) && disk_size(mirror->log, node) > 0)
            disk_truncate(mirror->log, node, 0);
        return 0;
    }
    if (info.st_size == 0)
        mirror_note_synced(mirror, &info); /* it may have the inode number of an unsynced file */
    char *path = mirror_path(mirror, &name);
    int status = 0;
    if (!path)
        note_written_elsewhere(recorder, name.text + name.given - 1);
    else if (info.st_size > 0)
        status = fail_as_unseen(path, error);
    else
        status = mirror_import(mirror, path, true, error);
    free(path);
    return status;
}

static int after_write(struct recorder *recorder, const struct call *call,
                       const struct pending_call *note, uint64_t size, struct error *error)
{
    struct disk_log *log = recorder->mirror.log;
    uint64_t offset = call->offset < 0 ? note->descriptor.position : (uint64_t)call->offset;
    /* On Linux, O_APPEND overrules the offset of a pwrite too. */
    if ((note->descriptor.flags & O_APPEND) || (call->flags & RWF_APPEND))
        offset = disk_size(log, note->node);
    if (disk_write_from(log, note->node, offset, note->fd, size, error) < 0)
        return -1;
    if (size > 0 && writes_through(call, note))
        disk_sync_range(log, note->node, offset, offset + size);
    return 0;
}

static int appeared(struct mirror *mirror, const char *path, bool just_made, struct error *error)
{
    struct stat info;
    char *real = xasprintf("%s/%s", mirror->root, path);
    bool special = lstat(real, &info) == 0 && holds_no_data(&info);
    free(real);
    return special ? 0 : mirror_import(mirror, path, just_made, error);
}

static int after_name_call(struct mirror *mirror, const struct call *call,
                           const struct pending_call *note, struct error *error)
{
    if (!note->path && !note->other_path)
        return 0;
    bool exchange = call->kind == CALL_RENAME && (call->flags & RENAME_EXCHANGE);
    int status;
    if (note->path && note->other_path)
        status = (exchange ? disk_exchange : disk_rename)(mirror->log, note->other_path, note->path,
                                                          error);
    else if (call->kind == CALL_REMOVE)
        status = disk_remove(mirror->log, note->path, error);
    else if (note->path || exchange)
        status = appeared(mirror, note->path ? note->path : note->other_path,
                          call->kind == CALL_MAKE, error);
    else
        status = disk_remove(mirror->log, note->other_path, error);
    return status < 0 ? fail_as_incomplete(error) : 0;
}

static int after_attributes(struct disk_log *log, const struct call *call,
                            const struct pending_call *note, struct error *error)
{
    struct stat info;
    if (fstat(note->fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a file's attributes");
    if (call->kind == CALL_CHMOD)
        disk_chmod(log, note->node, info.st_mode);
    else
        disk_touch(log, note->node, nanoseconds(info.st_mtim));
    return 0;
}

static int after(struct recorder *recorder, const struct call *call, struct pending_call *note,
                 int64_t result, struct error *error)
{
    struct mirror *mirror = &recorder->mirror;
    switch (call->kind) {
    case CALL_OPEN:
        return after_open(recorder, call, note, (int)result, error);
    case CALL_WRITE:
    case CALL_COPY:
        return after_write(recorder, call, note, result, error);
    case CALL_TRUNCATE:
    case CALL_ALLOCATE:
        /* Any mode but these punches, zeroes or shifts the content. */
        return mirror_catch_up(mirror, note->node, note->fd, call->flags & ~FALLOC_FL_KEEP_SIZE,
                               error);
    case CALL_FSYNC:
    case CALL_FDATASYNC:
        mirror_note_synced(mirror, &note->info);
        if (note->node != DISK_NO_NODE)
            (call->kind == CALL_FSYNC ? disk_sync : disk_sync_data)(mirror->log, note->node);
        return 0;
    case CALL_SYNC:
    case CALL_SYNCFS:
        mirror_note_all_synced(mirror);
        return 0;
    case CALL_MSYNC:
        return mirror_msync(mirror, call->thread, call->args[0], call->args[0] + call->args[1],
                            true, error);
    case CALL_MMAP:
        mirror_watch_mapping(mirror, note->fd, &note->info);
        note->fd = -1;
        return 0;
    case CALL_CHMOD:
    case CALL_TOUCH:
        return after_attributes(mirror->log, call, note, error);
    default:
        return after_name_call(mirror, call, note, error);
    }
}

static int after_failure(struct mirror *mirror, const struct call *call,
                         const struct pending_call *note, int64_t result, struct error *error)
{
    if (note->node == DISK_NO_NODE)
        return 0;
    if ((call->kind == CALL_FSYNC || call->kind == CALL_FDATASYNC) &&
        (result == -EIO || result == -ENOSPC || result == -EDQUOT))
        disk_sync_failed(mirror->log, note->node);
    /* A call whose thread was killed may have done any part of its work. */
    if (result == TRACER_NO_RESULT && note->fd >= 0 && call->kind != CALL_CHMOD &&
        call->kind != CALL_TOUCH)
        return mirror_catch_up(mirror, note->node, note->fd, true, error);
    return 0;
}

/* Notes the output so far against the operations that were just logged. */
static void stamp(struct recording *recording, struct tracer *tracer)
{
    struct printed printed = {{UINT64_MAX, UINT64_MAX}};
    if (tracer && recording->printed.count < disk_log_length(recording->log))
        tracer_printed(tracer, printed.sizes);
    while (recording->printed.count < disk_log_length(recording->log))
        VEC_PUSH(&recording->printed, printed);
}

static void note_release(struct pending_call *note)
{
    if (note->fd >= 0)
        close(note->fd);
    free(note->path);
    free(note->other_path);
}

static enum tracer_step enter(void *context, struct tracer *tracer, const struct call *call,
                              void **kept, struct error *error)
{
    struct recorder *recorder = context;
    struct pending_call note = {.node = DISK_NO_NODE, .fd = -1};
    disk_log_set_time(recorder->mirror.log, clock_ns(CLOCK_REALTIME));
    enum tracer_step step = before(recorder, tracer, call, &note, error);
    /* A socket's arrival must be looked at while it is still there to be recognised. */
    if ((step > TRACER_PASS || call->kind == CALL_REMOVE) && recorder->unordered == 0 &&
        witness_check(&recorder->mirror.witness, error) < 0)
        step = TRACER_FAIL;
    if (step > TRACER_PASS && mirror_collect_stores(&recorder->mirror, tracer, error) < 0)
        step = TRACER_FAIL;
    stamp(recorder->recording, tracer);
    if (step > TRACER_PASS) {
        *kept = xmemdup(&note, sizeof note);
        recorder->unordered += note.unordered;
    } else {
        note_release(&note);
    }
    return step;
}

static int leave(void *context, struct tracer *tracer, const struct call *call, void *kept,
                 int64_t result, struct error *error)
{
    struct recorder *recorder = context;
    struct pending_call *note = kept;
    recorder->unordered -= note->unordered;
    int status = result < 0 ? after_failure(&recorder->mirror, call, note, result, error)
                            : after(recorder, call, note, result, error);
    for (int i = 0; result >= 0 && i < note->parent_count; i++)
        mirror_note_written(&recorder->mirror, &note->parents[i]);
    witness_excuse(&recorder->mirror.witness);
    stamp(recorder->recording, tracer);
    note_release(note);
    free(note);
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
    *recording = (struct recording){.log = disk_log_new(spool_folder, error)};
    if (!recording->log)
        return -1;
    struct recorder recorder = {.recording = recording, .tmpdir = command->tmpdir};
    const struct tracer_hooks hooks = {CALLS_THAT_CHANGE, &recorder, enter, leave};
    int status = mirror_start(&recorder.mirror, root, recording->log, error);
    recording->first_op = disk_log_length(recording->log);
    while (recording->printed.count < recording->first_op)
        VEC_PUSH(&recording->printed, (struct printed){0});
    if (status == 0)
        status = tracer_run(command, &hooks, &recording->end, error);
    if (status == 0)
        status = mirror_collect_stores(&recorder.mirror, NULL, error);
    if (status == 0)
        status = witness_check(&recorder.mirror.witness, error);
    if (status == 0)
        status = check_replay(recording->log, root, error);
    stamp(recording, NULL);
    recording->incomplete = status < 0 && error->code == ERROR_INCOMPLETE;
    recording->saw_stores = recorder.mirror.saw_stores;
    mirror_free(&recorder.mirror);
    return status;
}

void recording_free(struct recording *recording)
{
    disk_log_free(recording->log);
    VEC_FREE(&recording->printed);
    strings_free(&recording->written_elsewhere);
}
