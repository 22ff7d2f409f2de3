/* A hash table from 64-bit keys to indexes. All zeros is an empty one. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct digest_map {
    struct digest_cell *cells;
    size_t count, capacity;
};

/* The value's address, which holds until the next put, or NULL. */
size_t *digest_map_find(const struct digest_map *map, uint64_t key);
/* Adds or replaces. */
void digest_map_put(struct digest_map *map, uint64_t key, size_t value);
struct digest_map digest_map_copy(const struct digest_map *map);
void digest_map_free(struct digest_map *map);
