/* What a scenario does to a job: faults while it runs, and changes to storage between launches. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "sim/disk/crash.h"

enum { ALL_ROLES = -1 };

/* Each has a row in keys_fault.c, and one in sim/engine/faults.c. */
enum fault_kind {
    FAULT_KILL,
    FAULT_POWER_LOSS,
    FAULT_SIGTERM,
    FAULT_END_OF_INPUT,
    FAULT_SECOND_JOB,
    FAULT_IO_ERROR,
    FAULT_DISK_FULL,
    FAULT_FSYNC_ERROR,
    FAULT_SHORT_IO,
    FAULT_SLOW_IO,
    FAULT_LATE_FILES,
    FAULT_CLOCK_SKEW,
    FAULT_PAUSE,
    FAULT_SLOW,
    FAULT_DELAY_MESSAGES,
    FAULT_DROP_MESSAGES,
    FAULT_REPEAT_MESSAGES,
    FAULT_KINDS,
};

enum moment_kind {
    AFTER_STEP, /* after_step: N */
    AT_POINT,   /* at: POINT, nth: N, by: ROLE */
    AT_FILE_OP, /* at_op: N, by: ROLE; just before that operation, counted from 1 */
    AT_TIME,    /* at_time: since the launch began; real time in free mode */
};

struct moment {
    enum moment_kind kind;
    int64_t number; /* the step, the nth arrival, the operation or ns */
    char *point;
    /* Whose arrivals or operations count. Without `by`: the victim's, if it is one role and
     * passes that point itself; else everyone's. */
    int by;
    int64_t after_bytes; /* the fault then waits until so many more are written; or -1 */
};

enum second_job { SECOND_JOB_SAME, SECOND_JOB_FRESH };

/* A kind uses only the fields that its keys name. */
struct fault {
    enum fault_kind kind;
    int role; /* the victim, or ALL_ROLES */
    struct moment when;

    /* A fault that lasts ends after so many strikes or ns, whichever comes first; -1: no limit. */
    int64_t times, duration;
    int lasting; /* 1, 0, or -1 if it is not given */

    enum disk_model disk;
    int64_t state; /* -1 lets the seed pick */
    int error;     /* an errno */
    unsigned ops;  /* a mask of 1 << enum file_op */
    int64_t bytes;
    int64_t delay; /* ns; also a grace period */
    int64_t behind, ahead;
    double factor;
    int to;         /* a role, or ALL_ROLES */
    unsigned types; /* a mask of 1 << enum message_type */
    enum second_job second_job;
    int64_t steps; /* or -1 */

    char *text;  /* as the scenario has it, on one line */
    char *place; /* file:line:column */
};

enum damage_form { DAMAGE_TO_CHECKPOINT, DAMAGE_MOVE, DAMAGE_FILE_TIMES };
enum damage_kind { DAMAGE_REMOVE, DAMAGE_TRUNCATE, DAMAGE_CORRUPT, DAMAGE_STALE };
enum file_times { FILE_TIMES_EQUAL, FILE_TIMES_REVERSED, FILE_TIMES_FUTURE };

/* An item of `before`. */
struct damage {
    enum damage_form form;
    char *dir; /* the launch's checkpoint.dir by default */

    enum damage_kind kind;
    int64_t checkpoint; /* its step */
    int64_t shard;      /* -1 if `file` names the target, or the whole checkpoint is removed */
    char *file;         /* a path template, such as "{checkpoint}/manifest.json" */
    int64_t offset;     /* where to truncate or corrupt; -1 lets the seed choose */

    char *to;
    enum file_times times;

    char *text;
    char *place;
};
