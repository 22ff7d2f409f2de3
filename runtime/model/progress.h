/* Everything that a resume needs besides tensors. */
#pragma once
#include "runtime/model/model.h"

enum { DATA_WINDOW = 256 };

/*
 * A place in the endless stream of samples, epoch after epoch. A micro-batch is named by the
 * position of its first sample. Async updates finish out of order, hence the window.
 */
struct data_position {
    int64_t next;                          /* every sample before this one has been applied */
    uint64_t done_ahead[DATA_WINDOW / 64]; /* bit i: so has the i-th micro-batch from `next` */
};

struct progress {
    int64_t step;
    int64_t schedule_step;
    uint64_t generator; /* the random state of dropout; it advances with each step */
    struct data_position data;
};

/* The counters of a fresh start at `step`. */
struct progress progress_at(const struct train *train, int64_t step);

bool data_is_done(const struct data_position *data, int64_t batch, const struct train *train);
void data_mark_done(struct data_position *data, int64_t batch, const struct train *train);
