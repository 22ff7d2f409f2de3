/* DeepSpeed's files, which also lie within the checkpoints of the trainers that use it. */
#pragma once
#include "sim/inspect/inspect.h"

/* In each checkpoint's folder that holds a save of DeepSpeed's, checks that every rank's files are
 * there. `tag` is the one that the trainer loads, or NULL if it goes by "latest". */
void deepspeed_check_within(struct survey *survey, const char *tag);
