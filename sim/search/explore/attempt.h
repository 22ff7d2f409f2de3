/* One run of a script, and what went wrong in it. */
#pragma once
#include "sim/base/status.h"
#include "sim/check/verdict.h"
#include "sim/search/explore/script.h"
#include "sim/target/target.h"

/* Stands for an invariant when none is violated, but the job does not get to its end. */
#define UNFINISHED "outcome"

struct symptom {
    const char *invariant;
    /* The summary and the first detail, without the numbers and names that vary within one bug. */
    char *what, *why;
    int launch;
};

struct attempt {
    scenarios bound;
    struct run run;
    struct verdict verdict;
    VEC(struct symptom) symptoms; /* in the order in which they showed */
};

/*
 * Free the attempt whatever this gives. With no `hooks` it uses pread where the script leaves the
 * choice open: on files this small, setting up io_uring costs more than the I/O.
 */
int attempt_run(const struct node *script, const struct target_options *hooks,
                struct attempt *attempt, struct error *error);
void attempt_free(struct attempt *attempt);

/* Its index, or -1. */
int attempt_find_symptom(const struct attempt *attempt, const struct symptom *wanted);

/* Whether that entry of the launch's `faults` or `before` did anything. */
bool attempt_fired(const struct attempt *attempt, struct address address);
bool attempt_all_fired(const struct attempt *attempt);
bool attempt_began_a_save(const struct attempt *attempt);

/* The text's first clauses, without numbers, paths and parameters' names. The caller frees it. */
char *attempt_outline(const struct attempt *attempt, int launch, const char *text, int clauses);

/*
 * An operator whose new run died before its first save would start it again, and not resume what
 * else the folder holds. Changes the first relaunch that did otherwise; false if there is none.
 */
bool attempt_correct_relaunch(const struct attempt *attempt, struct node *script);
