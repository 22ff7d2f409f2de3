/*
 * A heap that can be discarded whole, as a killed process's is. While one is in use, it serves
 * xmalloc and its kin. The linker sends every call of free here (base.mk), so the code that runs on
 * a heap need not know of it. Only a process with one thread may use a heap, and a block is freed
 * only while its own heap is in use.
 */
#pragma once
#include <stddef.h>

struct heap;

struct heap *heap_create(void);
/* Frees it with every block that it holds. It must not be in use. */
void heap_discard(struct heap *heap);

/* NULL stands for the C library's. Returns the one that was in use. */
struct heap *heap_use(struct heap *heap);
struct heap *heap_in_use(void);

/* Until the end of the scope, allocates what must outlive the heap that is in use. */
#define OUTSIDE_HEAP                                                                               \
    __attribute__((cleanup(heap_resume), unused)) struct heap *paused_heap = heap_use(NULL)
void heap_resume(struct heap *const *paused);

/* As their namesakes in the C library, for the heap in use. No size may be 0. */
void *heap_malloc(size_t size);
void *heap_calloc(size_t size);
void *heap_realloc(void *old, size_t size);
