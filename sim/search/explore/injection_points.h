/* Injection points: the named points and file operations of a run at which a fault can fire. */
#pragma once
#include "sim/history/record.h"
#include "sim/scenario/document.h"

struct injection_point {
    size_t record; /* its index in the run */
    int launch, role;
    int64_t number; /* the role's nth arrival at the point, or its nth file operation */
    /* For a file operation: the role's last point outside training, and the count since then. */
    const char *point;
    int offset;
    enum file_op op;
    int64_t bytes;    /* of a write */
    bool new_storage; /* since the moment before, storage changed or a save was acknowledged */
    struct role_name by;
};

struct injection_points {
    VEC(struct injection_point) all;
    strings names; /* copies of the named points, which outlive the run */
};

void injection_points_list(const struct run *run, struct injection_points *points);
void injection_points_free(struct injection_points *points);

/* Replaces the fault's moment by this one. */
void injection_point_assign(const struct injection_point *at, struct node *fault);

static inline bool op_changes_storage(enum file_op op)
{
    return op != FILE_OP_OPEN && op != FILE_OP_READ && op != FILE_OP_LOCK && op != FILE_OP_CLOSE &&
           op != FILE_OP_LIST && op != FILE_OP_STAT;
}

static inline bool point_is_training(const char *point)
{
    return strncmp(point, "train.", 6) == 0;
}
