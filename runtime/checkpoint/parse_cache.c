#include "runtime/checkpoint/parse_cache.h"

#include <xxhash.h>

#include "runtime/base/alloc.h"
#include "runtime/base/heap.h"

enum { CACHE_SLOTS = 512, CACHE_BYTES = 512 << 10 };

struct parsed_text {
    const char *text;
    size_t size, flags;
    json_t *tree;
};

/* A killed role never drops its references, so the trees are freed by discarding their heap. */
static struct {
    struct heap *heap;
    size_t count, bytes;
    struct parsed_text slots[CACHE_SLOTS];
} cache;

static bool bypassed;

void parse_cache_bypass(bool bypass)
{
    bypassed = bypass;
}

static bool is_full(void)
{
    return cache.count >= CACHE_SLOTS / 2 || cache.bytes >= CACHE_BYTES;
}

static struct parsed_text *slot_for(const char *text, size_t size, size_t flags)
{
    for (size_t at = XXH3_64bits(text, size);; at++) {
        struct parsed_text *slot = &cache.slots[at % CACHE_SLOTS];
        if (!slot->tree ||
            (slot->size == size && slot->flags == flags && memcmp(slot->text, text, size) == 0))
            return slot;
    }
}

json_t *parse_cache_load(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    struct parsed_text *slot = heap_in_use() && !bypassed ? slot_for(text, size, flags) : NULL;
    if (!slot || (!slot->tree && is_full()))
        return json_loadb(text, size, flags, problem);
    if (slot->tree)
        return json_incref(slot->tree);
    WITHIN_HEAP(heap_of_c_library);
    cache.heap = cache.heap ?: heap_create();
    heap_use(cache.heap);
    json_t *tree = json_loadb(text, size, flags, problem);
    if (tree) {
        *slot = (struct parsed_text){xmemdup(text, size), size, flags, tree};
        cache.count++;
        cache.bytes += size;
    }
    return json_incref(tree);
}

void parse_cache_trim(void)
{
    if (!is_full())
        return;
    heap_discard(cache.heap);
    memset(&cache, 0, sizeof cache);
}
