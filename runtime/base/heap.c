/*
 * Small blocks are cut from the chunks of one mapping, so their address tells them from the C
 * library's. Large ones come from the C library, and their heap lists them.
 */
#include "runtime/base/heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "runtime/base/sanitizer.h"
#include "runtime/base/vec.h"

enum { SMALLEST_BLOCK = 32, SIZE_CLASSES = 11, CHUNK_BYTES = 128 << 10, REGION_BYTES = 64 << 20 };

/* It precedes each small block, and begins each chunk. */
struct block_header {
    _Alignas(max_align_t) struct block_header *next;
    unsigned size_class;
};

struct heap {
    struct block_header *spare[SIZE_CLASSES];
    struct block_header *chunks;
    char *next;
    size_t left;
    VEC(void *) large;
};

static struct heap *current;
static struct {
    char *start;
    size_t used;
    struct block_header *spare;
} region;

void __real_free(void *block); /* NOLINT(bugprone-reserved-identifier): the linker's names */
void __wrap_free(void *block); /* NOLINT(bugprone-reserved-identifier) */

struct heap *heap_use(struct heap *heap)
{
    struct heap *before = current;
    current = heap;
    return before;
}

struct heap *heap_in_use(void)
{
    return current;
}

void heap_resume(struct heap *const *paused)
{
    current = *paused;
}

struct heap *heap_create(void)
{
    OUTSIDE_HEAP;
    /* Without the mapping every block is a large one, which is what AddressSanitizer can watch. */
    if (!region.start && !HAS_ADDRESS_SANITIZER) {
        void *start = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        region.start = start == MAP_FAILED ? NULL : start;
    }
    return xcalloc(1, sizeof(struct heap));
}

void heap_discard(struct heap *heap)
{
    for (struct block_header *chunk; (chunk = heap->chunks);) {
        heap->chunks = chunk->next;
        chunk->next = region.spare;
        region.spare = chunk;
    }
    VEC_EACH (block, &heap->large)
        __real_free(*block);
    __real_free(heap->large.items);
    __real_free(heap);
}

static bool add_chunk(void)
{
    struct block_header *chunk = region.spare;
    if (chunk) {
        region.spare = chunk->next;
    } else if (region.start && region.used < REGION_BYTES) {
        chunk = (struct block_header *)(region.start + region.used);
        region.used += CHUNK_BYTES;
    } else {
        return false;
    }
    chunk->next = current->chunks;
    current->chunks = chunk;
    current->next = (char *)(chunk + 1);
    current->left = CHUNK_BYTES - sizeof *chunk;
    return true;
}

static size_t room_in(unsigned size_class)
{
    return ((size_t)SMALLEST_BLOCK << size_class) - sizeof(struct block_header);
}

/* Returns NULL if the block has to be a large one. */
static void *take_small(size_t size)
{
    if (size > room_in(SIZE_CLASSES - 1))
        return NULL;
    size_t units = (size + sizeof(struct block_header) - 1) / SMALLEST_BLOCK;
    unsigned size_class = units ? 64 - __builtin_clzll(units) : 0;
    struct block_header *header = current->spare[size_class];
    if (header) {
        current->spare[size_class] = header->next;
        return header + 1;
    }
    size_t bytes = (size_t)SMALLEST_BLOCK << size_class;
    if (current->left < bytes && !add_chunk())
        return NULL;
    header = (struct block_header *)current->next;
    header->size_class = size_class;
    current->next += bytes;
    current->left -= bytes;
    return header + 1;
}

static bool is_small(const void *block)
{
    return (uintptr_t)block - (uintptr_t)region.start < region.used;
}

static void *list_large(void *block)
{
    struct heap *heap = current;
    OUTSIDE_HEAP;
    if (block)
        VEC_PUSH(&heap->large, block);
    return block;
}

/* The newest are the likeliest to be freed. */
static void **find_large(const void *block)
{
    for (size_t i = current && block ? current->large.count : 0; i-- > 0;)
        if (current->large.items[i] == block)
            return &current->large.items[i];
    return NULL;
}

void *heap_malloc(size_t size)
{
    return !current ? malloc(size) : take_small(size) ?: list_large(malloc(size));
}

void *heap_calloc(size_t size)
{
    if (!current)
        return calloc(1, size);
    void *block = take_small(size);
    return block ? memset(block, 0, size) : list_large(calloc(1, size));
}

void *heap_realloc(void *old, size_t size)
{
    if (!old)
        return heap_malloc(size);
    if (!is_small(old)) {
        void **listed = find_large(old);
        void *block = realloc(old, size);
        if (block && listed)
            *listed = block;
        return block;
    }
    size_t room = room_in(((struct block_header *)old - 1)->size_class);
    if (size <= room)
        return old;
    void *block = heap_malloc(size);
    if (block) {
        memcpy(block, old, room);
        __wrap_free(old);
    }
    return block;
}

void __wrap_free(void *block) /* NOLINT(bugprone-reserved-identifier) */
{
    if (is_small(block)) {
        if (!current)
            die("a block was freed while its heap was not in use");
        struct block_header *header = (struct block_header *)block - 1;
        header->next = current->spare[header->size_class];
        current->spare[header->size_class] = header;
        return;
    }
    void **listed = find_large(block);
    if (listed)
        *listed = current->large.items[--current->large.count];
    __real_free(block);
}
