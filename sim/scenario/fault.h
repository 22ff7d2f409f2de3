/* What a scenario does to a job: faults while it runs, and damage between its launches. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { ALL_ROLES = -1 };

enum fault_kind { FAULT_KILL };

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
};

struct fault {
    enum fault_kind kind;
    int role; /* the victim, or ALL_ROLES */
    struct moment when;
    char *text;  /* as the scenario has it, on one line */
    char *place; /* file:line:column */
};

enum damage_kind { DAMAGE_REMOVE, DAMAGE_TRUNCATE, DAMAGE_CORRUPT, DAMAGE_STALE };

struct damage {
    enum damage_kind kind;
    char *dir;          /* the launch's checkpoint.dir by default */
    int64_t checkpoint; /* its step */
    int64_t shard;      /* -1 if `file` names the target, or the whole checkpoint is removed */
    char *file;         /* a path template, such as "{checkpoint}/manifest.json" */
    int64_t offset;     /* where to truncate or corrupt; -1 lets the seed choose */
    char *text;
    char *place;
};
