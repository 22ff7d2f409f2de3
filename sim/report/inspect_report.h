/* Surveys and diffs on standard output, for a person or as JSON. */
#pragma once
#include "sim/inspect/inspect.h"

void survey_print_text(const struct survey *survey);
void survey_print_json(const struct survey *survey);
void diff_print_text(const struct diff *diff);
void diff_print_json(const struct diff *diff);
