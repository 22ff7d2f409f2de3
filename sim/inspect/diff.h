/* Which tensors differ between two checkpoints, however each is sharded. */
#pragma once
#include "sim/inspect/survey.h"

enum difference_kind {
    DIFFERS_ONLY_IN_FIRST,
    DIFFERS_ONLY_IN_SECOND,
    DIFFERS_IN_TYPE,
    DIFFERS_IN_SHAPE,
    DIFFERS_IN_VALUES,
    DIFFERS_UNREADABLE,
};

struct difference {
    const char *name; /* the surveys own it */
    enum difference_kind kind;
    char *detail; /* or NULL */
};

struct diff_side {
    struct survey *survey; /* made with its tensors */
    const struct found_checkpoint *checkpoint;
};

struct diff {
    struct diff_side sides[2];
    size_t same;
    size_t skipped; /* in files whose values cannot be read, such as optimizer.pt */
    VEC(struct difference) differences; /* by name */
};

/* Fills in the rest from `sides`. */
void diff_compare(struct diff *diff);
void diff_free(struct diff *diff);
