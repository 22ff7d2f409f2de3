#include "runtime/base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t item_size)
{
    *capacity = *capacity ? *capacity * 2 : 8;
    return xrealloc(items, *capacity, item_size);
}

int strings_index(const strings *list, const char *text)
{
    VEC_EACH (item, list)
        if (strcmp(*item, text) == 0)
            return (int)(item - list->items);
    return -1;
}

size_t strings_intern(strings *list, const char *text)
{
    int index = strings_index(list, text);
    if (index < 0)
        VEC_PUSH(list, xstrdup(text));
    return index < 0 ? list->count - 1 : (size_t)index;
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
