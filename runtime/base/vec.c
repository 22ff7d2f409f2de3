#include "runtime/base/vec.h"

void *vec_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count == *capacity) {
        *capacity = *capacity ? *capacity * 2 : 8;
        items = xrealloc(items, *capacity, item_size);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(strings *list)
{
    VEC_SORT(list, compare_strings);
}

void strings_free(strings *list)
{
    VEC_EACH (item, list)
        free(*item);
    VEC_FREE(list);
}
