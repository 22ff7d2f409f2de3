/* Which malloc this process really has, and how much it has handed out. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* "jemalloc 5.3.0" if mallctl shows that jemalloc serves malloc; else "libc". */
const char *allocator_name(void);

/* Bytes in use, or -1 without jemalloc. */
int64_t allocator_in_use(void);

/*
 * Forks a caller that has no other thread. No lock can then be held, so this skips jemalloc's fork
 * handlers, which take every lock and so cause some forty pages to be copied.
 */
pid_t allocator_fork(void);
