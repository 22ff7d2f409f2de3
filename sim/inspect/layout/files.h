/* The files of one checkpoint of a layout: which it should have, and whether they belong together.
 */
#pragma once
#include "sim/formats/confined.h"
#include "sim/inspect/layout/layout.h"

/* How many tensors a file of the real system's held. */
struct tensor_count {
    char *role;
    size_t tensors;
};

/* What the folder's checkpoints have for one template of the restore plan. */
struct usual_files {
    const char *template;
    strings patterns;
    int64_t shards; /* the most that any has */
};

struct layout_scan {
    struct survey *survey;
    const struct protocol *protocol;
    const struct native_format *native; /* NULL if the files are ckptsim's */
    struct confined files;
    struct catalog catalog;
    VEC(struct tensor_count) counts; /* of the checkpoints examined so far */
    VEC(struct usual_files) usual;
    strings extras; /* see native_format */
};

void layout_examine_files(struct layout_scan *scan, const struct catalog_entry *entry,
                          struct found_checkpoint *checkpoint);
