/* DeepSpeed's files, which also lie within the checkpoints of the trainers that use it. */
#pragma once
#include "sim/inspect/inspect.h"

/* In each checkpoint's folder that holds a save of DeepSpeed's, checks that all its files are there
 * and of one step. `tag` is the one that the trainer loads, or NULL if it goes by "latest". */
void deepspeed_check_within(struct survey *survey, const char *tag);
/* The same for a script, which may go by "latest" or know the tag. */
void deepspeed_check_any(struct survey *survey);

/* If `path` is named as a file of DeepSpeed's, appends what its parts say about the save's other
 * files. Their names begin with `prefix_length` bytes to skip. */
void deepspeed_collect(const char *path, const struct part *parts, size_t count,
                       size_t prefix_length, counter_list *counters);

/* The rest is between deepspeed.c and deepspeed_layers.c. */

struct tag_review {
    struct survey *survey;
    struct found_checkpoint *checkpoint;
    const char *tag;       /* the folder of DeepSpeed's files */
    const char *neighbour; /* that of another save, or NULL */
    int64_t data_ranks, model_ranks;
    bool zero; /* the optimizer is split over the data ranks */
};

void deepspeed_check_layers(const struct tag_review *review);
/* Whether the file lies in the tag's folder. */
bool deepspeed_holds(const char *tag, const char *path);
/* The highest value that the tag's files state, or 0. */
int64_t deepspeed_stated(const struct tag_review *review, enum counter_kind kind);
/* One more than the number that follows `word` in the name, or 0. */
int64_t deepspeed_count_after(const char *name, const char *word);
