/* Surveys and diffs on standard output, for a person or as JSON. */
#pragma once
#include "sim/inspect/inspect.h"

/* Two checkpoints, each from a survey that kept its tensors, and how they compare. */
struct diff {
    struct diff_side {
        struct survey *survey;
        const struct found_checkpoint *checkpoint;
    } sides[2];
    struct comparison comparison;
};

void survey_print_text(const struct survey *survey);
void survey_print_json(const struct survey *survey);
void diff_print_text(const struct diff *diff);
void diff_print_json(const struct diff *diff);

/* The value of a part that is no array, or is a short one. False for any other. */
bool small_value(const struct survey *survey, const struct part *part, struct part_value *value);
