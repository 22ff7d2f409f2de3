/* The roles' table of file operations, over sim/base/memory_fs.h. */
#pragma once
#include "runtime/io/files.h"

/* `root` is the handle of a folder in memory, and stays the caller's. Release it with free. */
NEVER_NULL struct files *memory_files_create(int root);
