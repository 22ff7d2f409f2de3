/*
 * Runs a real program and logs every change that it makes to one folder.
 *
 * Method. tracer.h stops the program at each file call, which calls.h decodes and tracee.h resolves
 * to a file. The recorder appends what the call did to a disk log, and tracked_folder.h maps real
 * files to the log's nodes. At the end, the log's replay must equal the real folder. A resume on a
 * crash state runs under read_set.h instead, which notes what it read. Both run in workspace.h.
 */
#pragma once
#include "sim/disk/log.h"
#include "sim/target/real/tracer.h"

struct printed {
    uint64_t sizes[STREAM_COUNT];
};

struct recording {
    struct disk_log *log;
    size_t first_op;             /* those before it describe the folder as the command found it */
    VEC(struct printed) printed; /* for each operation: the output before it had finished */
    strings written_elsewhere;   /* the first few files that it created outside */
    bool saw_stores;             /* some data came through a shared mapping */
    bool moves_in;               /* it renamed or linked a file in from outside */
    bool child_writes;           /* a process that the command started wrote data */
    bool incomplete; /* it failed because the folder changed in a way that is not in the log */
    struct traced_end end;
};

/*
 * Fails unless replaying the log rebuilds what `root` holds at the end. The data is spooled in
 * `spool_folder`. Free the recording whether or not this succeeds.
 */
int record_command(const struct traced_command *command, const char *root, const char *spool_folder,
                   struct recording *recording, struct error *error);
/* The same, while `watcher` is shown each call of its sets first. It can follow none. */
int record_watched(const struct traced_command *command, const char *root, const char *spool_folder,
                   const struct tracer_hooks *watcher, struct recording *recording,
                   struct error *error);
void recording_free(struct recording *recording);

/* The same in steps, for a caller that runs the tracer itself, and may do so several times. */
struct recorder;
struct recorder *recorder_open(const char *root, const char *tmpdir, const char *spool_folder,
                               struct recording *recording, struct error *error);
struct tracer_hooks recorder_hooks(struct recorder *recorder);
const struct tracked_folder *recorder_folder(const struct recorder *recorder);
/* Once no process is left. */
int recorder_verify(struct recorder *recorder, struct error *error);
void recorder_close(struct recorder *recorder);
