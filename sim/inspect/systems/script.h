/* Files that a script laid out as it liked. */
#pragma once
#include "sim/inspect/inspect.h"

void script_examine(struct survey *survey);
/* Whether it is a pickle, an array or JSON whose name says that it is a part of a checkpoint. */
bool script_keeps_state_in(struct survey *survey, const char *path);
