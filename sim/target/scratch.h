#pragma once
#include "runtime/base/error.h"

/*
 * Makes a folder under TMPDIR, or else on tmpfs. The caller removes it and frees the path. If this
 * process dies first, even by SIGKILL, a cleaner process removes it.
 */
char *scratch_create(struct error *error);
/* The same in TMPDIR or /tmp, for checkpoints of any size. Its path passes through no link. */
char *scratch_create_on_disk(struct error *error);
