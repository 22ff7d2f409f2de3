/* DeepSpeed's files, which also lie within the checkpoints of the trainers that use it. */
#pragma once
#include "sim/inspect/inspect.h"

/* Checks that the folder `tag` has every rank's files, which `checkpoint` has read. `processes` is
 * how many the job is known to have had, or 0. */
void deepspeed_check_ranks(struct survey *survey, struct found_checkpoint *checkpoint,
                           const char *tag, int64_t processes);
/* If the checkpoint's folder holds a save of DeepSpeed's, checks that and its "latest". `paths` are
 * the folder's files. */
void deepspeed_check_within(struct survey *survey, struct found_checkpoint *checkpoint,
                            const strings *paths, int64_t processes);
