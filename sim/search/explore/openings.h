/* The moments of a finished run at which a fault could have struck. */
#pragma once
#include "sim/history/record.h"
#include "sim/scenario/document.h"

struct opening {
    size_t record; /* its index in the run */
    int launch, role;
    int64_t number; /* the role's nth arrival at the point, or its nth file operation */
    /* For a file operation: the role's last point outside training, and which one since, from 1. */
    const char *point;
    int offset;
    enum file_op op;
    int64_t bytes;    /* of a write */
    bool new_storage; /* since the moment before, storage changed or a save was acknowledged */
    struct role_name by;
};

struct openings {
    VEC(struct opening) all;
    strings points; /* so that they outlive the run */
};

void openings_list(const struct run *run, struct openings *openings);
void openings_free(struct openings *openings);

/* Replaces the fault's moment by this one. */
void opening_aim(const struct opening *opening, struct node *fault);

static inline bool op_changes_storage(enum file_op op)
{
    return op != FILE_OP_OPEN && op != FILE_OP_READ && op != FILE_OP_LOCK && op != FILE_OP_CLOSE &&
           op != FILE_OP_LIST && op != FILE_OP_STAT;
}

static inline bool point_is_training(const char *point)
{
    return strncmp(point, "train.", 6) == 0;
}
