/* A job's saves as a series: what their names say, their order, and what points at one of them. */
#pragma once
#include "sim/inspect/inspect.h"

struct save_name {
    int64_t number; /* that counts the saves, or NO_STEP */
    int64_t epoch;  /* where the name has one besides, as epoch_2_step_500 does; or NO_STEP */
    bool doubtful;  /* the number may mean something else, as in resnet18.pt */
    char *role;     /* the name without those numbers; the caller frees it */
};
struct save_name save_name_parse(const char *name);

/* What a file is called in every save. The caller frees it. */
char *save_role(const char *path);
/* Whether the name is the like of last.ckpt or latest. */
bool is_named_last(const char *name);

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
