/* The files that lie beside a checkpoint's weights, such as a JSON of counters. Their formats are
 * the user's own, so the save before is the measure of what they should be. */
#pragma once
#include "sim/inspect/survey.h"

/* Reports each that is empty, or no longer JSON, and warns of each that is gone. The checkpoints
 * are sorted. */
void check_companions(struct survey *survey);

/* Reports each link among the folder's names, such as "latest", that leads to nothing. */
void check_links(struct survey *survey);
