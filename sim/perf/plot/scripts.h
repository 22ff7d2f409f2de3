/* The scripts in plots/, built into the program so that an installed copy needs no files. */
#pragma once
#include "runtime/base/alloc.h"

/* The text of plots/<name>. */
NEVER_NULL const char *script_text(const char *name);
