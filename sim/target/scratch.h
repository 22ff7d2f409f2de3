#pragma once
#include "runtime/base/error.h"

/*
 * Makes a folder under TMPDIR, or else on tmpfs. The caller removes it and frees the path. If this
 * process dies first, even by SIGKILL, a cleaner process removes it.
 */
char *scratch_create(struct error *error);
