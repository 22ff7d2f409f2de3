#include <inttypes.h>
#include <stdio.h>

#include "runtime/base/rng.h"
#include "sim/formats/elements.h"

struct part *part_add(part_list *parts, const char *name, enum part_kind kind, const char *dtype)
{
    struct part *part = VEC_ADD(parts);
    part->name = xstrdup(name);
    part->kind = kind;
    part->version = NO_VERSION;
    snprintf(part->dtype, sizeof part->dtype, "%s", dtype);
    return part;
}

struct part *part_add_tensor(part_list *parts, const char *name, const char *dtype)
{
    return part_add(parts, name, PART_TENSOR, dtype);
}

struct part *part_add_bytes(part_list *parts, const char *name, const char *file, uint64_t offset,
                            uint64_t size)
{
    struct part *part = part_add(parts, name, PART_BYTES, "bytes");
    VEC_PUSH(&part->shape, (int64_t)size);
    VEC_PUSH(&part->pieces, {xstrdup(file), offset, size});
    return part;
}

struct part *part_add_integer(part_list *parts, const char *name, int64_t number)
{
    struct part *part = part_add(parts, name, PART_NUMBER, "int");
    part->value = (struct part_value){rng_derive(PART_NUMBER, number), true, (double)number};
    snprintf(part->value.text, sizeof part->value.text, "%" PRId64, number);
    return part;
}

struct part *part_add_text(part_list *parts, const char *name, const char *text, size_t size)
{
    struct part *part = part_add(parts, name, PART_TEXT, "text");
    part->value.digest = digest_bytes(PART_TEXT, text, size);
    char *quoted =
        xasprintf("\"%.*s\"", size < VALUE_TEXT_BYTES ? (int)size : VALUE_TEXT_BYTES, text);
    value_set_text(&part->value, quoted);
    free(quoted);
    return part;
}

void piece_free(struct part_piece *piece)
{
    free(piece->file);
    free(piece->held);
    free(piece->context);
    VEC_FREE(&piece->start);
    VEC_FREE(&piece->extent);
    VEC_FREE(&piece->strides);
}

static void free_part(struct part *part)
{
    VEC_EACH (piece, &part->pieces)
        piece_free(piece);
    free(part->name);
    VEC_FREE(&part->shape);
    VEC_FREE(&part->pieces);
}

void parts_truncate(part_list *parts, size_t count)
{
    while (parts->count > count)
        free_part(&parts->items[--parts->count]);
}

void parts_free(part_list *parts)
{
    parts_truncate(parts, 0);
    VEC_FREE(parts);
}

const char *part_kind_name(enum part_kind kind)
{
    static const char *const names[] = {
        [PART_TENSOR] = "tensor", [PART_NUMBER] = "number", [PART_BOOLEAN] = "boolean",
        [PART_TEXT] = "text",     [PART_NULL] = "null",     [PART_LIST] = "list",
        [PART_BYTES] = "bytes"};
    return names[kind];
}

bool part_is_array(const struct part *part)
{
    uint64_t count;
    return (part->kind == PART_TENSOR || part->kind == PART_LIST) &&
           count_elements(part->shape.items, part->shape.count, &count) == 0 && count > 1;
}

bool part_list_item(const struct part *part, size_t index, double *number)
{
    const struct part_piece *piece = part->pieces.items;
    if (part->kind != PART_LIST || !part->pieces.count || index >= piece->size / sizeof *number)
        return false;
    memcpy(number, piece->held + index * sizeof *number, sizeof *number);
    return true;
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

const struct part *parts_find(const part_list *parts, const char *name)
{
    struct part key = {(char *)name};
    return parts->count ? bsearch(&key, parts->items, parts->count, sizeof key, compare_names)
                        : NULL;
}

/* Keys such as 1 and "1" give one name. Such parts stay in the order in which they were added. */
static int compare_places(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
    int order = compare_names(a, b);
    return order ? order : (a > b) - (a < b);
}

static void sort_stably(part_list *parts)
{
    VEC(struct part *) order = {0};
    part_list sorted = {0};
    VEC_EACH (part, parts)
        VEC_PUSH(&order, part);
    VEC_SORT(&order, compare_places);
    VEC_EACH (part, &order)
        VEC_PUSH(&sorted, **part);
    VEC_FREE(&order);
    VEC_FREE(parts);
    *parts = sorted;
}

static bool are_shards_of_a_table(const struct part *a, const struct part *b)
{
    return a->is_table && b->is_table && strcmp(a->name, b->name) == 0 && a->shape.count == 2 &&
           strcmp(a->dtype, b->dtype) == 0 && b->shape.count == 2 &&
           a->shape.items[1] == b->shape.items[1] && b->shape.items[0] >= 0 &&
           a->shape.items[0] <= INT64_MAX - b->shape.items[0];
}

/* Each shard of a safetensors model repeats the metadata. */
static bool are_one_text(const struct part *a, const struct part *b)
{
    return a->kind == PART_TEXT && b->kind == PART_TEXT && a->value.digest == b->value.digest &&
           strcmp(a->name, b->name) == 0;
}

/* A table's version is the lowest of its shards'. */
void parts_sort(part_list *parts)
{
    sort_stably(parts);
    size_t kept = 0;
    VEC_EACH (tensor, parts) {
        struct part *whole = kept ? &parts->items[kept - 1] : NULL;
        if (whole && are_one_text(whole, tensor)) {
            free_part(tensor);
            continue;
        }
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
