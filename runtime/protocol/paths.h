/* Work on paths and trees, over a table of file operations. Each gives 0 or a negative errno. */
#pragma once
#include "runtime/io/files.h"
#include "runtime/protocol/template.h"

/* "dir/name", where either may be ".". The caller frees it. */
char *path_join(const char *dir, const char *name);
const char *path_last_name(const char *path);

/* Whether an errno says only that the path is not there. */
bool path_is_absent(int result);

/* Gives 1 if it made the last folder, and 0 if that was there. */
int path_make_folders(struct files *files, const char *path);

/* The hook is called before each file is deleted. */
struct removal_hook {
    void (*before_file)(void *context);
    void *context;
};

/* A file or a tree. What is already gone is no error. `hook` may be NULL. */
int path_remove(struct files *files, const char *path, const struct removal_hook *hook);

struct match {
    char *path;
    struct fields fields;
};
typedef VEC(struct match) matches;

/* Appends, in order of name, what exists in `dir` and fits the template with the known fields. */
int path_match(struct files *files, const char *dir, const char *template,
               const struct fields *fields, matches *found);
void matches_free(matches *found);
