/*
 * A call that may change the folder runs alone, between the two halves of pending_call.h. This file
 * has the tracer's hooks around them, and the check of the finished log.
 */
#include "sim/target/real/recorder.h"

#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/disk/crash.h"
#include "sim/target/real/pending_call.h"

/* Notes the output so far against the operations that were just logged. */
static void note_output(struct recording *recording, struct tracer *tracer)
{
    struct printed printed = {{UINT64_MAX, UINT64_MAX}};
    if (tracer && recording->printed.count < disk_log_length(recording->log))
        tracer_printed(tracer, printed.sizes);
    while (recording->printed.count < disk_log_length(recording->log))
        VEC_PUSH(&recording->printed, printed);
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
    enum tracer_step step = pending_resolve(recorder, tracer, call, &pending, error);
    /* Removals are checked too, since a new socket can be told from a file only while it exists. */
    if ((step > TRACER_PASS || call->kind == CALL_REMOVE) && recorder->unordered == 0 &&
        tracked_check_untraced(&recorder->tracked, error) < 0)
        step = TRACER_FAIL;
    if (step > TRACER_PASS && tracked_collect_stores(&recorder->tracked, tracer, error) < 0)
        step = TRACER_FAIL;
    note_output(recorder->recording, tracer);
    if (step > TRACER_PASS) {
        pending.inode = pending_inode_now(&recorder->tracked, &pending);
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
    int status = log_call_effects(recorder, call, pending, result, error);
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
