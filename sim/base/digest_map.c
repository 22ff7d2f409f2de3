#include "sim/base/digest_map.h"

#include <stdbool.h>

#include "runtime/base/alloc.h"
#include "runtime/base/rng.h"

struct digest_cell {
    uint64_t key;
    size_t value;
    bool used;
};

static struct digest_cell *probe(const struct digest_map *map, uint64_t key)
{
    uint64_t mixed = key;
    size_t at = rng_below(&mixed, map->capacity);
    while (map->cells[at].used && map->cells[at].key != key)
        at = at + 1 == map->capacity ? 0 : at + 1;
    return &map->cells[at];
}

size_t *digest_map_find(const struct digest_map *map, uint64_t key)
{
    struct digest_cell *cell = map->capacity ? probe(map, key) : NULL;
    return cell && cell->used ? &cell->value : NULL;
}

void digest_map_put(struct digest_map *map, uint64_t key, size_t value)
{
    if (2 * map->count >= map->capacity) {
        struct digest_map old = *map;
        map->capacity = 2 * old.capacity + 16;
        map->cells = xcalloc(map->capacity, sizeof *map->cells);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.cells[i].used)
                *probe(map, old.cells[i].key) = old.cells[i];
        free(old.cells);
    }
    struct digest_cell *cell = probe(map, key);
    map->count += !cell->used;
    *cell = (struct digest_cell){key, value, true};
}

struct digest_map digest_map_copy(const struct digest_map *map)
{
    return (struct digest_map){xmemdup(map->cells, map->capacity * sizeof *map->cells), map->count,
                               map->capacity};
}

void digest_map_free(struct digest_map *map)
{
    free(map->cells);
    *map = (struct digest_map){0};
}
