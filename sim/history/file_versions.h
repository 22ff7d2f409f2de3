/* Each content that a run gave a file, and the names under which that content stood. */
#pragma once
#include "runtime/base/vec.h"
#include "sim/disk/log.h"

struct version_name {
    char *path;
    size_t op;            /* which gave it this name */
    size_t folder_length; /* if that renamed a folder above it: that folder's length in `path` */
    char *actual;         /* if `path` stands for several slots: the real one; or else NULL */
};

/* From the creation or emptying of a file to the next. A link counts as a file. */
struct file_version {
    disk_node node;
    size_t first_op, last_op; /* of those that made its content */
    uint64_t size;
    VEC(struct version_name) names; /* in order */
    bool remains;                   /* under its last name, when the run ends */
};
typedef VEC(struct file_version) file_versions;

/* Operations of a log, from `first` up to but without `end`. */
struct op_range {
    const struct disk_log *log;
    size_t first, end;
};

/*
 * Some programs never empty their file, as with a mapped file or a journal. For them `split` begins
 * a new version at the first write after a sync, and at one that starts over.
 */
void file_versions_find(struct op_range range, bool split, file_versions *versions);
void file_versions_free(file_versions *versions);
