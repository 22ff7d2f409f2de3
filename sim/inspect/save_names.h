/* What the name of a file or folder says of the save that it belongs to. */
#pragma once
#include "sim/inspect/inspect.h"

struct save_name {
    int64_t number; /* that counts the saves, or NO_STEP */
    int64_t epoch;  /* where the name has one besides, as epoch_2_step_500 does; or NO_STEP */
    bool doubtful;  /* the number may mean something else, as in resnet18.pt */
    char *role;     /* the name without those numbers or scores; the caller frees it */
};
struct save_name save_name_parse(const char *name);

/* What a file is called in every save. The caller frees it. */
char *save_role(const char *path);
/* Whether the name is the like of last.ckpt or latest. */
bool is_named_last(const char *name);

/*
 * Two numbers in a row, as in ckpt_2_500.pt, may be an epoch and a step, or a step and a rank. Only
 * the folder's other names can tell. Note each name in `pairs`, a JSON object, and then parse.
 */
void save_name_note_pair(json_t *pairs, const char *name);
struct save_name save_name_parse_among(const json_t *pairs, const char *name);

/* Takes a word such as "last" or "best" out of `name`, and gives it; or NULL if it has none. */
const char *cut_label(char *name);
