/*
 * The tracer's hooks for a real job. Each call on the run's folder becomes one file operation, as
 * the simulator knows them. It first passes the faults' moments, then their delays, and then meets
 * their errors and limits. The recorder sees it last, with the result that the program gets.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/statfs.h>

#include "sim/base/pattern.h"
#include "sim/target/real/inject.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/save_watch.h"
#include "sim/target/real/tracked_folder.h"

enum { STAGE_NEW, STAGE_NOTICED, STAGE_DELAYED };
enum { NO_FILE_OP = FILE_OPS, MOST_LINE_BYTES = 1 << 16 };

struct file_call {
    int op;            /* enum file_op, or NO_FILE_OP */
    char *path, *name; /* in the log; `name` is a rename's target */
    disk_node node;
    bool is_output, is_regular;
    bool crosses; /* it moves or links a file into the folder, or out of it */
    int injected; /* an errno */
    bool is_limited;
    struct shortened undo;
    bool is_recorded; /* the recorder follows it too */
    void *recorder_note;
};

static void file_call_free(struct file_call *call)
{
    free(call->path);
    free(call->name);
}

/* The path in the log of what the argument names, or of the name that it would make; or NULL. */
static char *locate(const struct job_run *run, const struct call *call, struct file_argument file,
                    bool follows_links, struct file_call *found)
{
    const struct tracked_folder *tracked = recorder_folder(run->recorder);
    struct tracee_path path;
    struct stat info;
    if (tracee_locate(call->thread, file, &path) < 0)
        return NULL;
    bool exists = (follows_links || !file.path ? stat : lstat)(path.text, &info) == 0;
    if (exists) {
        found->node = tracked_node(tracked, &info);
        found->is_regular = S_ISREG(info.st_mode);
        found->is_output = tracer_is_output(run->tracer, &info);
    }
    if (file.path && path.text[path.given] && (!exists || !follows_links))
        return tracked_path(tracked, &path);
    return exists && found->node != DISK_NO_NODE ? disk_path(tracked->log, found->node) : NULL;
}

static int op_of(const struct call *call, const struct file_call *found, const struct disk_log *log)
{
    bool exists = found->node != DISK_NO_NODE;
    switch (call->kind) {
    case CALL_OPEN:
        return call->flags & O_TRUNC || (call->flags & O_CREAT && !exists) ? FILE_OP_CREATE
                                                                           : FILE_OP_OPEN;
    case CALL_WRITE:
    case CALL_COPY:
    case CALL_ALLOCATE:
        return FILE_OP_WRITE;
    case CALL_FSYNC:
    case CALL_FDATASYNC:
    case CALL_SYNCFS:
        return FILE_OP_SYNC;
    case CALL_MAKE:
    case CALL_LINK:
        /* If the name is taken, the call needs no space and only learns that. */
        return exists ? FILE_OP_STAT : call->other.path ? FILE_OP_CREATE : FILE_OP_MKDIR;
    case CALL_REMOVE:
        return exists && disk_is_folder(log, found->node) ? FILE_OP_RMDIR : FILE_OP_UNLINK;
    case CALL_RENAME:
        return FILE_OP_RENAME;
    case CALL_STAT:
    case CALL_PROBE:
        return FILE_OP_STAT;
    case CALL_LIST:
        return FILE_OP_LIST;
    case CALL_READ:
        return FILE_OP_READ;
    case CALL_CLOSE:
        return call->number == SCMP_SYS(close) ? FILE_OP_CLOSE : NO_FILE_OP;
    default:
        return NO_FILE_OP;
    }
}

/* It is not if its folder is missing, or if it is a descriptor, as of a file made with O_TMPFILE.
 */
static bool is_in_a_folder(const struct call *call, struct file_argument file)
{
    struct tracee_path path;
    if (tracee_locate(call->thread, file, &path) < 0 || !path.text[path.given])
        return false;
    struct tracee_path folder = tracee_folder_of(&path);
    struct statfs system;
    return statfs(folder.text, &system) == 0 && system.f_type != PROC_SUPER_MAGIC;
}

static struct file_call describe(const struct job_run *run, const struct call *call)
{
    struct file_call found = {NO_FILE_OP, .node = DISK_NO_NODE}, other = found;
    bool has_two = call->kind == CALL_RENAME || call->kind == CALL_LINK;
    bool by_name =
        has_two || call->kind == CALL_MAKE || call->kind == CALL_REMOVE || call->kind == CALL_LOAD;
    if (call->kind == CALL_SYNC || call->kind == CALL_MSYNC || call->kind == CALL_AIO)
        return found;
    found.path = locate(run, call, call->file, !by_name, &found);
    if (found.path)
        found.op = op_of(call, &found, job_run_log(run));
    if (call->kind == CALL_COPY && !found.path &&
        (found.path = locate(run, call, call->other, true, &other)))
        found.op = FILE_OP_READ;
    if (!has_two)
        return found;
    char *from = locate(run, call, call->other, false, &other);
    found.crosses = !from != !found.path && is_in_a_folder(call, call->file) &&
                    is_in_a_folder(call, call->other);
    if (call->kind == CALL_RENAME && (from || found.path)) {
        found.op = FILE_OP_RENAME;
        found.name = found.path ?: xstrdup("(outside)");
        found.path = from ?: xstrdup("(outside)");
    } else {
        free(from);
    }
    return found;
}

void file_calls_attribute(struct job_run *run, int role)
{
    struct real_launch *launch = run->launch;
    for (; launch->ops.end < disk_log_length(job_run_log(run)); launch->ops.end++) {
        const struct disk_op *op = disk_log_op(launch->ops.log, launch->ops.end);
        if (op->kind == DISK_CREATE || op->kind == DISK_WRITE || op->kind == DISK_TRUNCATE)
            digest_map_put(&run->changed, op->node, 0);
        VEC_PUSH(&launch->origins, {role, job_run_now(run)});
    }
}

static void note_read(struct job_run *run, const struct call *call, const struct file_call *found)
{
    bool opens = call->kind == CALL_OPEN && found->is_regular &&
                 (call->flags & O_ACCMODE) != O_WRONLY && !(call->flags & (O_TRUNC | O_PATH));
    if (!(opens || call->kind == CALL_LOAD) || !found->path || found->node == DISK_NO_NODE ||
        disk_is_folder(job_run_log(run), found->node) || (!opens && found->is_regular) ||
        digest_map_find(&run->changed, found->node))
        return;
    strings *read = &run->launch->read;
    int earlier = (int)strings_index(read, found->path);
    if (earlier >= 0) {
        free(read->items[earlier]);
        VEC_REMOVE(read, earlier);
    }
    VEC_PUSH(read, xstrdup(found->path));
}

static void notice_moments(struct job_run *run, const struct call *call,
                           const struct file_call *found)
{
    int role = job_run_role(run, call->tree);
    bool changes = found->op == FILE_OP_CREATE || found->op == FILE_OP_WRITE ||
                   (found->op >= FILE_OP_RENAME && found->op <= FILE_OP_RMDIR) ||
                   call->kind == CALL_TRUNCATE;
    run->caller = call->thread;
    run->caller_tree = call->tree;
    if (found->is_output)
        save_watch_output(run->watch, role);
    else if (changes)
        save_watch_before_change(run->watch, call, found->name ?: found->path, found->node,
                                 found->op == FILE_OP_CREATE || found->crosses ||
                                     call->kind == CALL_TRUNCATE);
    if (found->op != NO_FILE_OP)
        AS_ROLE(run, role, faults_notice(caller, AT_FILE_OP, NULL, 0));
}

/* Chooses the call's error or its limit. */
static int strike(struct caller *caller, const struct call *call, struct file_call *found,
                  struct error *error)
{
    if (found->op == NO_FILE_OP)
        return 0;
    found->injected = found->crosses && faults_cross_device(caller)
                          ? EXDEV
                          : -faults_file_error(caller, found->op);
    if (found->injected)
        return found->op == FILE_OP_CLOSE ? 0 : inject_error(call, found->injected, error);
    int64_t size = (int64_t)MIN(transfer_size(call), INT64_MAX);
    int64_t most = size > 0 ? faults_request_limit(caller, size) ?: size : 0;
    if (found->op == FILE_OP_WRITE)
        most = MIN(most, faults_bytes_left(caller) ?: most);
    found->is_limited = most < size;
    return found->is_limited ? inject_limit(call, most, &found->undo, error) : 0;
}

/* Returns TRACER_PASS once the call may be made. */
static enum tracer_step meet_faults(struct job_run *run, const struct call *call,
                                    const struct file_call *found)
{
    int role = job_run_role(run, call->tree);
    if (call->stage == STAGE_NEW) {
        notice_moments(run, call, found);
        if (found->op == FILE_OP_WRITE)
            AS_ROLE(run, role, faults_notice_bytes(caller, 0));
        return tracer_wait(run->tracer, STAGE_NOTICED, 0);
    }
    int64_t delay = 0;
    if (call->stage == STAGE_NOTICED && found->op != NO_FILE_OP)
        AS_ROLE(run, role, delay = faults_file_delay(caller, found->op));
    run->deadline += run->limit_is_default ? delay : 0;
    return delay > 0 ? tracer_wait(run->tracer, STAGE_DELAYED, monotonic_ns() + delay)
                     : TRACER_PASS;
}

static enum tracer_step enter(void *context, struct tracer *tracer, const struct call *call,
                              void **note, struct error *error)
{
    struct job_run *run = context;
    int role = job_run_role(run, call->tree), status = 0;
    struct file_call found = describe(run, call);
    found.is_output &= call->kind == CALL_WRITE || call->kind == CALL_COPY;
    bool matters = run->live && (found.path || found.is_output);
    bool meets_faults = matters && run->live->spec->faults.count > 0;
    enum tracer_step step = meets_faults ? meet_faults(run, call, &found) : TRACER_PASS;
    if (step == TRACER_PASS) {
        struct tracer_hooks recorder = recorder_hooks(run->recorder);
        note_read(run, call, &found);
        step = recorder.enter(recorder.context, tracer, call, &found.recorder_note, error);
        file_calls_attribute(run, role);
    }
    found.is_recorded = step > TRACER_PASS;
    if (step < TRACER_PASS || (!found.is_recorded && !matters)) {
        file_call_free(&found);
        return step;
    }
    /* The recorder's note is handed back in any case, so a failure here waits for the next step. */
    if (meets_faults)
        AS_ROLE(run, role, status = strike(caller, call, &found, run->error));
    run->status = run->status ?: status;
    *note = xmemdup(&found, sizeof found);
    return MAX(step, TRACER_FOLLOW);
}

static void record_call(struct job_run *run, int role, const struct file_call *found,
                        int64_t result)
{
    const struct launch *spec = run->launch->spec;
    const char *host = spec->storage == STORAGE_LOCAL ? spec->hosts.items[role] : NULL;
    const char *paths[] = {found->path, found->name};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *slash = host && paths[i] ? strchr(paths[i], '/') : NULL;
        paths[i] = slash ? slash + 1 : paths[i];
    }
    if (found->op == FILE_OP_STAT && result == -EEXIST)
        result = 0; /* see op_of */
    bool moves_data = found->op == FILE_OP_WRITE || found->op == FILE_OP_READ;
    history_append(&run->live->harness, (struct record){.kind = RECORD_FILE,
                                                        .role = role,
                                                        .op = found->op,
                                                        .result = (int)MIN(result, 0),
                                                        .injected = found->injected != 0,
                                                        .host = host,
                                                        .path = *paths[0] ? paths[0] : ".",
                                                        .name = paths[1],
                                                        .bytes = moves_data ? MAX(result, 0) : 0});
}

static void after_call(struct job_run *run, const struct call *call, const struct file_call *found,
                       int64_t result)
{
    int role = job_run_role(run, call->tree);
    uint64_t sizes[STREAM_COUNT];
    if (found->is_output)
        tracer_printed(run->tracer, sizes);
    if (found->path && found->op != NO_FILE_OP)
        record_call(run, role, found, result);
    if (found->op != NO_FILE_OP && run->live->options->for_sweep)
        VEC_PUSH(&run->launch->callers, process_of_thread(call->thread));
    if (found->op == FILE_OP_WRITE && result > 0)
        AS_ROLE(run, role, faults_notice_bytes(caller, result));
    if (found->op == FILE_OP_WRITE && result < 0)
        save_watch_write_failed(run->watch, found->node);
    if (call->kind == CALL_MSYNC || (found->path && call->kind != CALL_WRITE &&
                                     (found->is_recorded || call->kind == CALL_CLOSE)))
        save_watch_update(run->watch, role);
}

static int leave(void *context, struct tracer *tracer, const struct call *call, void *note,
                 int64_t result, struct error *error)
{
    struct job_run *run = context;
    struct file_call *found = note;
    struct tracer_hooks recorder = recorder_hooks(run->recorder);
    bool returned = result != TRACER_NO_RESULT;
    int status = found->is_recorded ? recorder.leave(recorder.context, tracer, call,
                                                     found->recorder_note, result, error)
                                    : 0;
    file_calls_attribute(run, job_run_role(run, call->tree));
    if (status == 0 && returned && found->is_limited)
        status = inject_undo_limit(call, &found->undo, error);
    if (status == 0 && returned && found->injected && found->op == FILE_OP_CLOSE)
        status = inject_late_error(call, found->injected, error);
    if (status == 0 && returned && run->live)
        after_call(run, call, found, found->injected ? -found->injected : result);
    file_call_free(found);
    free(found);
    return status;
}

static int match_line(struct job_run *run, int role, const struct buffer *line, struct error *error)
{
    VEC_EACH (awaited, &run->awaited) {
        const size_t *bounds;
        int found = pattern_find(awaited->pattern, line->data, line->size, 0, &bounds, error);
        if (found < 0)
            return -1;
        if (found > 0 && (awaited->by == ALL_ROLES || awaited->by == role))
            AS_ROLE(run, role, faults_arrive(caller, awaited->fault));
    }
    return 0;
}

/* Progress bars end their lines with a carriage return. */
static int printed(void *context, int tree, int stream, const char *data, size_t size,
                   struct error *error)
{
    struct job_run *run = context;
    int role = job_run_role(run, tree);
    struct buffer *line = &run->roles[role].lines[stream];
    for (size_t i = 0; i < size; i++) {
        bool ends = data[i] == '\n' || data[i] == '\r';
        if (!ends && line->size < MOST_LINE_BYTES)
            buffer_add(line, &data[i], 1);
        if (ends && line->size > 0 && match_line(run, role, line, error) < 0)
            return -1;
        line->size = ends ? 0 : line->size;
    }
    return 0;
}

void file_calls_hooks(struct job_run *run, struct tracer_hooks *hooks)
{
    *hooks = (struct tracer_hooks){CALLS_THAT_CHANGE | CALLS_THAT_OPEN, run, enter, leave};
    if (!run->live)
        return;
    /* To stop at every read and stat slows a program down, so it is done only where it counts. */
    bool every_call = run->live->options->for_sweep;
    VEC_EACH (fault, &run->live->spec->faults) {
        const struct fault_type *type = fault->type;
        every_call |= fault->when.kind == AT_FILE_OP || type->file_error || type->file_delay ||
                      type->request_size;
        if (fault->when.kind == AT_OUTPUT)
            hooks->printed = printed;
    }
    hooks->sets |= every_call ? CALLS_THAT_LOOK | CALLS_THAT_READ : 0;
}
