/*
 * Judges the run of a real job.
 *
 * Method. A real program reports no events, so each launch is judged by its saves (see
 * sim/check/saves). references.c reads the uninterrupted runs. training.c follows one training
 * through the launches, and knows which of its saves are whole and which are still intact. From
 * that, launch.c tells whether a launch recovers, resumes late enough and goes on as it should.
 * warm_start.c runs a warm start again from another save of its source. real_verdict.c goes through
 * the launches, and restarts the job wherever only a restart can tell.
 */
#pragma once
#include "sim/check/saves/oracle.h"
#include "sim/check/verdict.h"
#include "sim/history/real_run.h"

/*
 * What has been read of uninterrupted runs. Runs that share a struct real_baseline can share this,
 * for as long as that baseline lives. All zeros is an empty one, with the strictest rules.
 */
struct real_references {
    struct save_rules rules;
    bool result_agrees, line_agrees; /* of its last line, as in struct run_facts */
    VEC(struct real_reference *) known;
};
/* Drops what was read of that run's own baselines, before the run is freed. */
void real_references_forget(struct real_references *references, const struct run *run);
void real_references_free(struct real_references *references);

/*
 * As verdict_reach, but it may run the job again, and so can fail. `references` may be NULL. Free
 * the verdict in any case.
 */
int real_verdict_reach(const struct run *run, struct real_references *references,
                       struct verdict *verdict, struct error *error);

/*
 * For target_options.compare_fork. Sets `difference`, which the caller frees, if a forked run saved
 * anything other than the cold one that it repeats. `scratch` is as in struct save_reading.
 */
int real_compare_fork(const struct real_launch *cold, const struct real_launch *forked,
                      const char *scratch, char **difference, struct error *error);
/* For target_options.rate_resume. Gives an enum resume_rating, or -1. */
int real_rate_resume(const struct real_launch *resumed, const char *scratch, struct error *error);
