/*
 * One sparse memfd, mapped before the roles are forked, so that pointers into it hold in every
 * process. It has no name, so it vanishes with the last of them. Allocation takes no lock and
 * nothing is reused: a process may be killed at any instruction.
 */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"

struct segment;

/* Bytes of address space. The second is half of all that a process has on x86-64. */
#define SEGMENT_USUAL ((size_t)1 << 40)
#define SEGMENT_VAST ((size_t)1 << 46)

/* It is smaller than `largest` where the machine or a limit allows no more. */
struct segment *segment_create(size_t largest, struct error *error);
void segment_destroy(struct segment *segment);
/*
 * Empties the segment for reuse, once no other process uses it. Its start then stays in memory on a
 * huge page, which a process faults in once rather than a few hundred times.
 */
void segment_recycle(struct segment *segment);

/* Both count from the segment's own address. The second is a whole number of pages. */
size_t segment_size(const struct segment *segment);
size_t segment_used(const struct segment *segment);

/* Zeroed, page-aligned memory, which costs nothing until it is touched. */
NEVER_NULL void *segment_allocate(struct segment *segment, size_t size);
/*
 * Gives the pages of an allocation back to the kernel, which zeroes them. False if it refuses, as
 * gVisor does: they then keep their contents until the segment is recycled or destroyed.
 */
bool segment_discard(void *memory, size_t size);

/* An arena keeps one thread's small allocations together, so that readers fault in few pages. */
struct arena {
    struct segment *segment;
    char *next;
    size_t left;
    size_t chunk; /* the last one's size; they start small, so that a small run stays compact */
};

/* Zeroed, and aligned for any scalar. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t size);
/* NULL stays NULL. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
