/* Where nothing ties a file to its save, a stale one shows only by being the
 * same as its counterpart in an earlier checkpoint, which a frozen one is too. */
#pragma once
#include "sim/inspect/survey.h"

typedef bool change_rule(struct folder *folder, const char *path);

/* Such a file is a problem if it changed between earlier saves or `must_change` (which may be
 * NULL) says that it should have, and else a warning. The checkpoints are sorted. */
void find_stale_copies(struct survey *survey, change_rule *must_change);
