/* Which of a script's files make one checkpoint: a subfolder, the files whose names have the same
 * numbers, those called "best" or the like, or all the rest. */
#pragma once
#include "sim/inspect/save_names.h"

struct group {
    char *name;
    struct save_name parsed;
    bool is_folder;
    bool has_label; /* its files are tied by a word, as model_last.pt and optim_last.pt are */
    strings paths;
    strings roles; /* of its weights, sorted */
    problem_list problems;
};

struct grouping {
    struct survey *survey;
    VEC(struct group) groups;
    json_t *by_key;  /* the place of each group of files */
    json_t *by_role; /* how many files of weights have each role */
    json_t *pairs;   /* see save_name_note_pair */
};

/* The groups are in the order of their names' numbers, after those that have none. */
struct grouping group_files(struct survey *survey);
void grouping_free(struct grouping *all);

/* Whether the name has a word such as "last" or "best". */
bool is_named_by_word(const char *name);
bool is_numbered(const struct group *group);
bool is_json_save(const char *path);
