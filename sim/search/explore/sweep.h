/* The single faults that a sweep tries, read off a run of the script. */
#pragma once
#include "sim/base/budget.h"
#include "sim/faults/fault_set.h"
#include "sim/search/explore/attempt.h"
#include "sim/search/explore/injection_points.h"

/* One fault to try. It is kept small because every forked role inherits the whole list. */
struct injection {
    uint32_t place;  /* the index of an injection point, or of one of the sweep's damages */
    int16_t variant; /* the victim or the state */
    uint8_t type;    /* in fault_types */
    bool torn;       /* it strikes halfway through the write */
};

/* Injections that are tried together: the states of one power loss, or else just one. */
struct batch {
    uint32_t first, count;
};

struct sweep {
    struct fault_set fault_set;
    struct node *script;
    VEC(struct cluster) clusters; /* by launch */
    struct injection_points points;
    strings damages;
    VEC(struct injection) injections;
    VEC(struct batch) batches;
    size_t singles; /* the batches after these each hold the first fault of a pair */
    bool bounded;   /* some power loss had more states than are tried */
    struct planning_budget budget;
    int64_t unplanned; /* moments whose power losses the budget left no time to list */
};

struct sweep_scope {
    size_t first, end; /* of the run's records */
    /* Leaves out training, evaluation, look-ups, and kills of roles other than the active one. */
    bool thin;
};

/* `run` is the script's. Counting the states of the disk takes runs of its own. */
int sweep_plan(const struct node *script, const struct run *run, struct fault_set fault_set,
               struct sweep_scope scope, struct planning_budget budget, struct sweep *sweep,
               struct error *error);
/* Appends the faults after which a second is worth trying. */
int sweep_plan_firsts(struct sweep *sweep, const struct run *run, struct error *error);
void sweep_free(struct sweep *sweep);

/* The script with that fault, and with a launch after it. */
NEVER_NULL struct node *sweep_script(const struct sweep *sweep, size_t index);

/* The records of `run` from that fault until the job has recovered and saved again. */
struct sweep_scope sweep_recovery_scope(const struct sweep *sweep, size_t index,
                                        const struct run *run);
