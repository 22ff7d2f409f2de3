/* The machine under a benchmark: what it is, what room it has, and putting its caches to rest. */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"

/* `folder` must be the benchmark's own, here and below. */
bool machine_refuses_direct(const char *folder);
/* One line, with the file system that holds `folder`. The caller frees it. */
char *machine_describe(const char *folder);

/* Bytes that can be used without swapping, or INT64_MAX if the kernel does not say. */
int64_t machine_free_memory(void);
int machine_check_room(const char *folder, int64_t disk, int64_t memory, struct error *error);

/*
 * Uses and frees about this much memory. A hypervisor may take back what has been free for a few
 * seconds, and then whichever measurement needs it first is several times slower.
 */
void machine_warm_memory(int64_t bytes);

/* Drops the files under `path` from the page cache. They must have been synced. Needs no root. */
int machine_drop_cache(const char *path, struct error *error);

/* Also waits for the disk to free the blocks, so that the next measurement does not. */
int machine_empty_folder(const char *folder, struct error *error);
