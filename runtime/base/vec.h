/* A growable array of any type. All zeros is an empty one. */
#pragma once
#include "runtime/base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t item_size);

NEVER_NULL static inline void *vec_make_room(void *items, size_t count, size_t *capacity,
                                             size_t item_size)
{
    if (!items || count == *capacity)
        items = vec_grow(items, capacity, item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

/* Appends a zeroed item and gives its address, which holds until the next append. */
#define VEC_ADD(vec)                                                                               \
    ({                                                                                             \
        __auto_type added_to = (vec);                                                              \
        added_to->items = vec_make_room(added_to->items, added_to->count, &added_to->capacity,     \
                                        sizeof *added_to->items);                                  \
        &added_to->items[added_to->count++];                                                       \
    })

#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed = __VA_ARGS__;                                            \
        *VEC_ADD(vec) = pushed;                                                                    \
    } while (0)

/* Keeps the order of the rest. */
#define VEC_REMOVE(vec, index)                                                                     \
    do {                                                                                           \
        size_t removed = (index);                                                                  \
        memmove((vec)->items + removed, (vec)->items + removed + 1,                                \
                (--(vec)->count - removed) * sizeof *(vec)->items);                                \
    } while (0)

/* `item` points at each item in turn. */
#define VEC_EACH(item, vec)                                                                        \
    for (__auto_type(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* -1, 0 or 1, for the functions that order items. Join several keys with ?:. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Owned strings. */
typedef VEC(char *) strings;
/* The place of the first one that equals `text`, or -1. */
int strings_index(const strings *list, const char *text);
/* Its place, after a copy has been appended if there was none. */
size_t strings_intern(strings *list, const char *text);
void strings_sort(strings *list);
void strings_free(strings *list);
