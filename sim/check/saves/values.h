/* A part of a checkpoint, reduced to a struct saved_part. */
#pragma once
#include "sim/check/saves/saved.h"
#include "sim/formats/format.h"

/* Fills in all but the name and the file. False if the part's values cannot be read. */
bool part_summarise(struct folder *folder, const struct part *part, bool keeps_values,
                    struct saved_part *summary);
