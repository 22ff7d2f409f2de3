/* What a container or a batch job may use, which can be far less than the machine has. */
#pragma once
#include <stdint.h>

/*
 * The lowest memory limit of this process's cgroup and those above it, in v1 or v2; INT64_MAX if
 * there is none. /proc and the mounts are looked for under `root`, which is "" outside tests.
 */
int64_t cgroup_memory_limit(const char *root);
