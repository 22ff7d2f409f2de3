/* The few values in a checkpoint that say how far training had come, and how the job was set up. */
#pragma once
#include "sim/formats/format.h"

enum counter_kind {
    COUNTS_STEPS,
    COUNTS_EPOCHS,
    COUNTS_UPDATES,  /* an optimizer's */
    COUNTS_SCHEDULE, /* calls of a scheduler */
    SETS_DATA_RANKS,
    SETS_MODEL_RANKS,
    SETS_PIPELINE_RANKS,
    SETS_ZERO_STAGE,
    SETS_ONLY_MODEL,
    SETS_LOSS_SCALING, /* so steps may be skipped */
    SETS_PLATEAU,      /* the scheduler is called at evaluations */
};

/* A file has at most one of each kind. */
struct counter {
    enum counter_kind kind;
    int64_t value;
    char *file;
};
typedef VEC(struct counter) counter_list;

/* Appends those among the parts of `path`, whose names begin with `prefix_length` bytes to skip. */
void counters_collect(struct folder *folder, const char *path, const part_list *parts,
                      size_t prefix_length, counter_list *counters);
void counters_free(counter_list *counters);

/* Whether there are trained values among the parts from `first` on, and all are zero. Gives the
 * first such part, or NULL. An optimizer's state and the like do not count. */
const struct part *find_zeroed_weights(struct folder *folder, const part_list *parts, size_t first);
