/*
 * A heap that can be discarded whole, as a killed process's is. While one is in use, it serves
 * xmalloc and its kin. The linker sends every call of free here (base.mk), so the code that runs on
 * a heap need not know of it. Only a process with one thread may use a heap, and a block is freed
 * only while its own heap is in use, unless it is a root's.
 */
#pragma once
#include <stddef.h>

struct heap;

struct heap *heap_create(void);
/* Frees it with every block that it holds. It must not be in use. */
void heap_discard(struct heap *heap);

/* NULL stands for the root in use, or else the C library. Returns the one that was in use. */
struct heap *heap_use(struct heap *heap);
struct heap *heap_in_use(void);

/* Uses that heap until the end of the scope. */
#define WITHIN_HEAP(used)                                                                          \
    __attribute__((cleanup(heap_resume), unused)) struct heap *paused_heap = heap_use(used)
void heap_resume(struct heap *const *paused);
/* For what must outlive the heap that is in use. */
#define OUTSIDE_HEAP WITHIN_HEAP(NULL)

/* A range of addresses. `take` hands out a piece of it, aligned for any type. */
struct heap_source {
    void *start;
    size_t size;
    void *(*take)(void *start, size_t size);
};

/*
 * A root lies wholly within its source. While it is in use it stands in for the C library, also as
 * what new heaps draw on, so a copy of the source is a copy of all that was allocated.
 */
struct heap *heap_create_root(struct heap_source source);
/* NULL ends its use. Its blocks cannot be freed after that. */
void heap_use_root(struct heap *heap);
/* Using this one reaches past a root. */
extern struct heap *const heap_of_c_library;

/* As their namesakes in the C library, for the heap in use. No size may be 0. */
void *heap_malloc(size_t size);
void *heap_calloc(size_t size);
void *heap_realloc(void *old, size_t size);
