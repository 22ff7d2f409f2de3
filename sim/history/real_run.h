/*
 * What a real job leaves in the history of a run, as run->real.
 *
 * The run has records too: LAUNCH, DAMAGE, FILE (within the run's folder), FAULT, POWER_LOST,
 * KILLED, RESTARTED, EXITED, WAITING and ENDED. A real program reports no events, so all that is
 * known of its saves and loads is here.
 *
 * Paths start at run->folder, as in the disk log: "run/step-3/a.pt", or with local storage
 * "HOST/run/step-3/a.pt". Every run of a scenario, the uninterrupted ones too, sees the same paths.
 */
#pragma once
#include "sim/history/saves.h"
#include "sim/scenario/scenario.h"

enum process_end {
    PROCESS_EXITED,     /* by itself, well or not */
    PROCESS_TERMINATED, /* by itself, after a fault's SIGTERM */
    PROCESS_KILLED,     /* by a fault */
    PROCESS_STOPPED,    /* by the harness, because the launch was over or hung */
};

/* One life of one role: its command and all that the command started. */
struct real_process {
    int role;
    enum process_end end;
    int status;            /* of the command, as from waitpid */
    int64_t began, ended;  /* as a record's time */
    char *output_paths[2]; /* files with its stdout and stderr; they last as long as the run */
    char *last_lines;      /* of stderr, or of stdout if that is empty */
    strings waits;         /* if the launch hung: what each of its processes waited on */
};

struct fired_fault {
    size_t index; /* in the launch's `faults` */
    size_t after; /* the log had so many operations */
    int64_t time;
};

struct damaged_path {
    size_t index; /* in the launch's `before` */
    char *path;
};

/* Who made one operation of the disk log, and when. */
struct op_origin {
    int role;
    int64_t time;
};

/* What the target made of a save while the job ran. The checks may know better, from its parts. */
struct save_mark {
    int number;    /* as in the uninterrupted run, from 1; 0 if that run has no such save */
    bool is_whole; /* it has all its names, and its writers had closed its files or gone on */
};

struct real_baseline;

/* One run of the job, from the start of its roles to the end of the last. */
struct real_launch {
    const struct launch *spec;
    /*
     * FAILED: a role ended badly by itself. KILLED: a fault ended the job, or took a role away and
     * the rest then ended, or a SIGTERM ended it before its last save, whatever its status.
     */
    enum outcome outcome;
    char *error; /* if a role ended badly by itself: who and how, with its last lines; or NULL */
    int64_t began, ended, time_limit;

    /* The log's state after ops.first operations is the folder as the launch found it. */
    struct op_range ops;
    VEC(struct op_origin) origins; /* one for each of ops */
    /* The files that it found there and opened for reading, in the order of their last opening. */
    strings read;
    strings written_elsewhere; /* the first few files that it made outside the run's folder */
    /* If it completed: a copy of job.result or what job.result_cmd printed, or why there is none.
     */
    char *result_path, *no_result;

    const struct real_baseline *baseline; /* whose layout found the saves, or NULL */
    real_saves saves;
    VEC(struct save_mark) marks; /* one for each of saves */

    VEC(struct real_process) processes; /* in the order in which they started */
    VEC(struct fired_fault) fired;
    VEC(int) callers;     /* in a run for a sweep: the process id for each FILE record of a role */
    bool handles_sigterm; /* some process did, when a fault sent it */
    bool ran_python;      /* as in struct traced_end */
    VEC(struct damaged_path) damaged; /* before it began */
};

/*
 * The runs without faults of one launch's job, on an empty checkpoint folder. Those after `first`
 * are made only if it completed; one that was not made has no `spec`.
 */
struct real_baseline {
    struct real_launch first, second;
    struct real_launch resume_finished; /* on what `first` left */
    struct real_launch resume_midway;   /* on what it had left after the save `midway`, from 1 */
    int midway;
    int failing_hash_seed; /* with which a resume from a save of `first` goes wrong, or 0 */
    strings read;          /* by either resume, sorted */
    struct save_layout layout;
};

struct real_history {
    VEC(struct real_launch) launches; /* as run->launches */
    /*
     * Launches share a baseline unless they differ in job, cluster, storage or folder. A scenario
     * of one launch without faults has none if that does not complete; it then finds its saves by
     * its own names.
     */
    VEC(struct real_baseline *) baselines;
    VEC(struct disk_log *) logs;  /* of all those runs */
    struct real_context *context; /* the target's own */
};

void real_launch_free(struct real_launch *launch);
void real_baseline_free(struct real_baseline *baseline);
void real_history_free(struct real_history *history);
