/* The few values in a checkpoint that say how far training had come, and how the job was set up. */
#pragma once
#include "sim/formats/format.h"

enum counter_kind {
    COUNTS_STEPS,
    COUNTS_EPOCHS,
    COUNTS_UPDATES,  /* an optimizer's */
    COUNTS_SCHEDULE, /* calls of a scheduler */
    COUNTS_SKIPPED,  /* steps without an update */
    SETS_DATA_RANKS,
    SETS_PROCESSES,
    SETS_MODEL_RANKS,
    SETS_PIPELINE_RANKS,
    SETS_EXPERT_RANKS,
    SETS_EXPERT_TENSOR_RANKS,
    SETS_ZERO_STAGE,
    SETS_BFLOAT16,
    SETS_SPLIT_OPTIMIZER, /* Megatron's distributed one */
    SETS_PIPELINE,        /* the layers are in files of their own */
    SETS_OFFLOADING,      /* to files on NVMe */
    SETS_NO_SCHEDULER,    /* DeepSpeed has none, so any is the trainer's to save */
    SETS_ONLY_MODEL,
    SETS_LOSS_SCALING, /* so steps may be skipped */
    SETS_PLATEAU,      /* the scheduler is called at evaluations */
    HOLDS_WEIGHTS,     /* the elements of the model's tensors */
    HOLDS_VECTORS,     /* the same, in a file without a matrix */
    HOLDS_MOMENTS,     /* the elements for which the optimizer keeps a momentum */
    HOLDS_SLICES,      /* some tensor is in several pieces */
    /* A file may have several of each kind below, and at most one of each above. */
    SETS_EXPERTS,   /* of each layer in turn */
    TRAINS_LAYER,   /* a layer that ZeRO trains, or NO_STEP if it has no number */
    SETS_RATE,      /* of an optimizer; the value is 1 if it has had a scheduler */
    SCHEDULES_RATE, /* the one that a scheduler last set */
};

struct counter {
    enum counter_kind kind;
    int64_t value;
    char *file;
    double rate; /* a learning rate, for the last two kinds */
};
typedef VEC(struct counter) counter_list;

/* Appends those among the parts of `path`, whose names begin with `prefix_length` bytes to skip. */
void counters_collect(struct folder *folder, const char *path, const part_list *parts,
                      size_t prefix_length, counter_list *counters);
void counters_free(counter_list *counters);

/* Whether there are trained values among the parts from `first` on, and all are zero. Gives the
 * first such part, or NULL. An optimizer's state and the like do not count. */
const struct part *find_zeroed_weights(struct folder *folder, const part_list *parts, size_t first);
