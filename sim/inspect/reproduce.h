/* A scenario that saves the surveyed checkpoints, damages them alike, and resumes. */
#pragma once
#include "sim/inspect/survey.h"

/* Gives the scenario's text, which the caller frees, or NULL. Appends a sentence to `caveats` for
 * each way in which it differs from the folder. */
char *reproduce(const struct survey *survey, strings *caveats, struct error *error);
