/*
 * Small blocks are cut from chunks, and large ones come from the heap's parent and are listed. The
 * parent is a root, or else the C library, and then the chunks come from one mapping. So a block's
 * address tells whether it is the C library's or has a header.
 */
#include "runtime/base/heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "runtime/base/sanitizer.h"
#include "runtime/base/vec.h"

enum { SMALLEST_BLOCK = 32, SMALL_CLASSES = 9, ALL_CLASSES = 40 };
enum { CHUNK_BYTES = 32 << 10, REGION_BYTES = 64 << 20 };

/* It precedes each block, and begins each chunk. */
struct block_header {
    _Alignas(max_align_t) union {
        struct heap *owner;        /* of a block in use */
        struct block_header *next; /* of a spare block, or a chunk */
    };
    unsigned size_class;
};
enum { CHUNK_ROOM = CHUNK_BYTES - sizeof(struct block_header) };

struct heap {
    struct block_header *spare[ALL_CLASSES];
    struct block_header *chunks;
    char *next;
    size_t left;
    VEC(void *) large;
    struct heap *parent;       /* NULL for a root */
    struct heap_source source; /* of a root */
};

static struct heap c_library;
struct heap *const heap_of_c_library = &c_library;

static struct heap *current, *root = &c_library;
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

struct heap *heap_create_root(struct heap_source source)
{
    struct heap *heap = source.take(source.start, sizeof *heap);
    *heap = (struct heap){.source = source};
    return heap;
}

void heap_use_root(struct heap *heap)
{
    root = heap ?: &c_library;
}

struct heap *heap_create(void)
{
    /* Without the mapping every block is a large one, which is what AddressSanitizer can watch. */
    if (!region.start && !HAS_ADDRESS_SANITIZER) {
        void *start = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        region.start = start == MAP_FAILED ? NULL : start;
    }
    struct heap *parent = current == &c_library ? current : root;
    WITHIN_HEAP(parent);
    return xmemdup(&(struct heap){.parent = parent}, sizeof(struct heap));
}

void heap_discard(struct heap *heap)
{
    for (struct block_header *chunk; (chunk = heap->chunks);) {
        heap->chunks = chunk->next;
        if (heap->parent == &c_library) {
            chunk->next = region.spare;
            region.spare = chunk;
        } else {
            __wrap_free(chunk);
        }
    }
    VEC_EACH (block, &heap->large)
        __wrap_free(*block);
    __wrap_free(heap->large.items);
    __wrap_free(heap);
}

static void *take_block(struct heap *heap, size_t size);

static struct block_header *take_chunk(const struct heap *heap)
{
    if (!heap->parent)
        return heap->source.take(heap->source.start, CHUNK_ROOM);
    if (heap->parent != &c_library)
        return take_block(heap->parent, CHUNK_ROOM);
    struct block_header *chunk = region.spare;
    if (chunk) {
        region.spare = chunk->next;
    } else if (region.start && region.used < REGION_BYTES) {
        chunk = (struct block_header *)(region.start + region.used);
        region.used += CHUNK_BYTES;
    }
    return chunk;
}

static struct block_header *cut_block(struct heap *heap, size_t bytes)
{
    if (bytes > (size_t)SMALLEST_BLOCK << (SMALL_CLASSES - 1))
        return heap->parent ? NULL : heap->source.take(heap->source.start, bytes);
    if (heap->left < bytes) {
        struct block_header *chunk = take_chunk(heap);
        if (!chunk)
            return NULL;
        chunk->next = heap->chunks;
        heap->chunks = chunk;
        heap->next = (char *)(chunk + 1);
        heap->left = CHUNK_ROOM - sizeof *chunk;
    }
    heap->next += bytes;
    heap->left -= bytes;
    return (struct block_header *)(heap->next - bytes);
}

static size_t room_in(unsigned size_class)
{
    return ((size_t)SMALLEST_BLOCK << size_class) - sizeof(struct block_header);
}

/* Returns NULL if the block has to come from the heap's parent. */
static void *take_block(struct heap *heap, size_t size)
{
    if (size > room_in(ALL_CLASSES - 1))
        return NULL;
    size_t units = (size + sizeof(struct block_header) - 1) / SMALLEST_BLOCK;
    unsigned size_class = units ? 64 - __builtin_clzll(units) : 0;
    struct block_header *header = heap->spare[size_class];
    if (header)
        heap->spare[size_class] = header->next;
    else if (!(header = cut_block(heap, (size_t)SMALLEST_BLOCK << size_class)))
        return NULL;
    header->owner = heap;
    header->size_class = size_class;
    return header + 1;
}

static void *allocate(struct heap *heap, size_t size, bool zeroed)
{
    if (heap == &c_library)
        return zeroed ? calloc(1, size) : malloc(size);
    void *block = take_block(heap, size);
    if (block)
        return zeroed ? memset(block, 0, size) : block;
    if (!heap->parent || !(block = allocate(heap->parent, size, zeroed)))
        return NULL;
    WITHIN_HEAP(heap->parent);
    VEC_PUSH(&heap->large, block);
    return block;
}

void *heap_malloc(size_t size)
{
    return allocate(current ?: root, size, false);
}

void *heap_calloc(size_t size)
{
    return allocate(current ?: root, size, true);
}

/* Returns NULL for a block of the C library's. */
static struct block_header *header_of(void *block)
{
    return (uintptr_t)block - (uintptr_t)region.start < region.used ||
                   (uintptr_t)block - (uintptr_t)root->source.start < root->source.size
               ? (struct block_header *)block - 1
               : NULL;
}

/* The newest are the likeliest to be freed. */
static void **find_large(const void *block)
{
    for (size_t i = current && block ? current->large.count : 0; i-- > 0;)
        if (current->large.items[i] == block)
            return &current->large.items[i];
    return NULL;
}

void *heap_realloc(void *old, size_t size)
{
    if (!old)
        return heap_malloc(size);
    const struct block_header *header = header_of(old);
    if (header && size <= room_in(header->size_class))
        return old;
    void **listed = header && header->owner == current ? NULL : find_large(old);
    if (!header) {
        void *block = realloc(old, size);
        if (block && listed)
            *listed = block;
        return block;
    }
    void *block = allocate(listed ? current : header->owner, size, false);
    if (block) {
        memcpy(block, old, room_in(header->size_class));
        __wrap_free(old);
    }
    return block;
}

void __wrap_free(void *block) /* NOLINT(bugprone-reserved-identifier) */
{
    struct block_header *header = header_of(block);
    void **listed = header && header->owner == current ? NULL : find_large(block);
    if (listed)
        *listed = current->large.items[--current->large.count];
    if (!header) {
        __real_free(block);
        return;
    }
    struct block_header **spare = &header->owner->spare[header->size_class];
    header->next = *spare;
    *spare = header;
}
