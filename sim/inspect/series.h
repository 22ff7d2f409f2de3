/* A job's saves as a series: their order, and what points at one of them. */
#pragma once
#include "sim/inspect/save_names.h"

/* Runs every check that compares a save with those before it. See find_stale_copies for the rule.
 */
void compare_saves(struct survey *survey, change_rule *must_change);
/* Whether both saves may lie between two updates, as when gradients are accumulated. */
bool may_have_no_update(const struct found_checkpoint *before, const struct found_checkpoint *now);
/* As its files or its name state it; or NO_STEP. */
int64_t epoch_of(const struct found_checkpoint *checkpoint);
/* Gives each checkpoint the step that its files state, and sorts by that. */
void take_steps_from_contents(struct survey *survey);

/* The other entry of the folder that a link without a number leads to, or NULL. The caller frees
 * it. */
char *link_target(const struct folder *folder, const char *name);
bool is_link_to_nothing(struct folder *folder, const char *name);
/* The first line of a text file that names a checkpoint, or NULL after adding a problem. The caller
 * frees it. */
char *pointer_read(struct folder *folder, const char *path, problem_list *problems);
/* For a script, which is taken to go by a file such as "latest" or last.pt if there is one. */
void follow_pointers(struct survey *survey);
/* The same, and otherwise the script takes the highest step. */
void predict_script_resume(struct survey *survey);
/* Warns if `pointer` makes a resume pass over a newer checkpoint that is intact. */
void note_lagging_pointer(struct survey *survey, const char *pointer);
