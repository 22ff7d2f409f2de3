/* One run of a script, and what went wrong in it. */
#pragma once
#include "sim/base/status.h"
#include "sim/check/verdict.h"
#include "sim/search/explore/script.h"
#include "sim/target/target.h"

struct attempt {
    scenarios bound;
    struct run run;
    bool borrows_run;       /* it and its scenario belong to another, and `bound` is empty */
    struct verdict verdict; /* without the trace's digest */
    /* The violations in order, moved here from the verdict; or else why the job did not finish. */
    VEC(struct finding) findings;
};

/*
 * Runs the script in this process, on files in memory, unless its model is too large for that. Free
 * the attempt whatever this gives. `hooks` may be NULL.
 */
int attempt_run(const struct node *script, const struct target_options *hooks,
                struct attempt *attempt, struct error *error);
/* The same just as `run` would, on real processes and files. */
int attempt_run_for_real(const struct node *script, struct attempt *attempt, struct error *error);
/* Fails unless the script leaves a trace with that digest on real processes too. */
int attempt_confirm(const struct node *script, uint64_t digest, struct error *error);
void attempt_free(struct attempt *attempt);

/* The most bytes that the ps of one launch reserve. */
int64_t attempt_largest_state(const struct scenario *scenario);
/* Fills in the verdict and the findings, for a caller that has made the run itself. */
void attempt_judge(struct attempt *attempt);

/* The index of the finding with that cause, or -1. */
int attempt_find_cause(const struct attempt *attempt, struct cause wanted);

/* Whether that entry of the launch's `faults` or `before` did anything. */
bool attempt_fired(const struct attempt *attempt, struct address address);
bool attempt_all_fired(const struct attempt *attempt);
bool attempt_began_a_save(const struct attempt *attempt);

/*
 * An operator whose new run died before its first save would start it again, and not resume what
 * else the folder holds. Changes the first relaunch that did otherwise; false if there is none.
 */
bool attempt_correct_relaunch(const struct attempt *attempt, struct node *script);
