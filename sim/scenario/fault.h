/* What a scenario does to a job: faults while it runs, and changes to storage between launches. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { ALL_ROLES = -1, FAULT_SETTINGS_BYTES = 64 };

enum moment_kind {
    AFTER_STEP, /* after_step: N */
    AT_POINT,   /* at: POINT, nth: N, by: ROLE */
    AT_FILE_OP, /* at_op: N, by: ROLE; just before that operation, counted from 1 */
    AT_TIME,    /* at_time: since the launch began; real time in free mode */
    AFTER_SAVE, /* after_save: N, numbered from 1 as in the uninterrupted run */
    IN_SAVE,    /* in_save: N, by: ROLE; just before its first file operation in that save */
    AT_OUTPUT,  /* at_output: REGEX, nth: N, by: ROLE */
};

/* Whether it is one role that reaches such a moment, so that `by` can choose among them. */
static inline bool moment_has_arriver(enum moment_kind kind)
{
    return kind == AT_POINT || kind == AT_FILE_OP || kind == IN_SAVE || kind == AT_OUTPUT;
}

struct moment {
    enum moment_kind kind;
    int64_t number; /* the step, the save, the nth arrival, the operation or ns */
    char *point;    /* or the regular expression */
    /* Whose arrivals or operations count. Without `by`: the victim's, if it is one role and
     * passes that point itself; else everyone's. */
    int by;
    bool by_given;
    int64_t after_bytes; /* the fault then waits until so many more are written; or -1 */
};

struct fault_type;

/* An entry of `faults`, or of `before`, which has no victim, moment or span. */
struct fault {
    int kind; /* its index among the kinds of fault_section or damage_section */
    const struct fault_type *type;
    int role; /* the victim, or ALL_ROLES */
    struct moment when;
    bool optional; /* it need not fire, or have an effect */

    /* A fault that lasts ends after so many strikes or ns, whichever comes first; -1: no limit. */
    int64_t times, duration;
    int lasting; /* 1, 0, or -1 if it is not given */

    _Alignas(
        int64_t) char settings[FAULT_SETTINGS_BYTES]; /* its own; see sim/faults/descriptor.h */

    char *text;  /* as the scenario has it, on one line */
    char *place; /* file:line:column */
};
