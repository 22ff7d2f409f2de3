#include <inttypes.h>
#include <stdio.h>

#include "sim/formats/format.h"

struct part *part_add_tensor(part_list *parts, const char *name, const char *dtype)
{
    struct part *tensor = VEC_ADD(parts);
    tensor->name = xstrdup(name);
    tensor->version = NO_VERSION;
    snprintf(tensor->dtype, sizeof tensor->dtype, "%s", dtype);
    return tensor;
}

static void free_part(struct part *tensor)
{
    VEC_EACH (piece, &tensor->pieces) {
        free(piece->file);
        VEC_FREE(&piece->start);
        VEC_FREE(&piece->extent);
    }
    free(tensor->name);
    VEC_FREE(&tensor->shape);
    VEC_FREE(&tensor->pieces);
}

void parts_free(part_list *parts)
{
    VEC_EACH (part, parts)
        free_part(part);
    VEC_FREE(parts);
}

int count_elements(const int64_t *sizes, size_t rank, uint64_t *count)
{
    *count = 1;
    for (size_t i = 0; i < rank; i++)
        if (sizes[i] < 0 || __builtin_mul_overflow(*count, (uint64_t)sizes[i], count))
            return -1;
    return rank <= MAX_DIMENSIONS ? 0 : -1;
}

char *shape_text(const dimensions *shape)
{
    struct buffer text = {0};
    buffer_printf(&text, "[");
    VEC_EACH (size, shape)
        buffer_printf(&text, "%s%" PRId64, size == shape->items ? "" : ", ", *size);
    buffer_printf(&text, "]");
    return buffer_take(&text);
}

int part_check_size(const struct part *tensor, uint64_t width, uint64_t size, struct error *error)
{
    uint64_t count;
    if (count_elements(tensor->shape.items, tensor->shape.count, &count) < 0)
        return fail(error, "gives '%s' an impossible shape", tensor->name);
    if (width && (size % width || size / width != count))
        return fail(error, "has %" PRIu64 " bytes for '%s', which do not fit its shape", size,
                    tensor->name);
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static bool are_shards_of_a_table(const struct part *a, const struct part *b)
{
    return a->is_table && b->is_table && strcmp(a->name, b->name) == 0 && a->shape.count == 2 &&
           b->shape.count == 2 && a->shape.items[1] == b->shape.items[1] &&
           b->shape.items[0] >= 0 && a->shape.items[0] <= INT64_MAX - b->shape.items[0];
}

/* A table's version is the lowest of its shards'. */
void parts_sort(part_list *parts)
{
    VEC_SORT(parts, compare_names);
    size_t kept = 0;
    VEC_EACH (tensor, parts) {
        struct part *whole = kept ? &parts->items[kept - 1] : NULL;
        if (!whole || !are_shards_of_a_table(whole, tensor)) {
            parts->items[kept++] = *tensor;
            continue;
        }
        whole->shape.items[0] += tensor->shape.items[0];
        whole->version = tensor->version < whole->version ? tensor->version : whole->version;
        VEC_EACH (piece, &tensor->pieces)
            VEC_PUSH(&whole->pieces, *piece);
        tensor->pieces.count = 0;
        free_part(tensor);
    }
    parts->count = kept;
}
