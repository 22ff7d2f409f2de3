/* The harness's own look at the storage, while no role runs. */
#pragma once
#include "runtime/protocol/template.h"
#include "sim/target/simulated/supervisor.h"

/* Records every file with its content's hash, so that the checks start again from the truth. */
int survey_files(struct supervisor *supervisor, bool scripted);

/* Each folder, in the run's own, that a role's paths start from. */
void survey_roots(const struct world *world, strings *roots);

/* Appends the real path of all that fits the template in `dir`, under each of the roots. */
int survey_match(const strings *roots, const char *dir, const char *template,
                 const struct fields *fields, strings *paths, struct error *error);

struct stored_checkpoint {
    char *name;
    int64_t step;
};
typedef VEC(struct stored_checkpoint) stored_checkpoints;

/* What `dir` holds on any host, by the launch's layout, in order of step. */
int survey_checkpoints(struct supervisor *supervisor, const char *dir, stored_checkpoints *found);
void stored_checkpoints_free(stored_checkpoints *found);

/* Moves the records from the shared log to the run. */
void survey_collect_records(struct supervisor *supervisor);
