/* Makes one part of a tensor's chunks. With metadata for each rank, the ranks also store copies of
 * what they share. A copy is dropped if it equals the first, and else listed as NAME@rankR. */
#include "sim/formats/dcp/dcp.h"
#include "sim/formats/dcp/save.h"
#include "sim/formats/slices.h"

bool dcp_counts_steps(const char *name)
{
    const char *last = name + strlen(name);
    while (last > name && !strchr("./", last[-1]))
        last--;
    return strcmp(last, "step") == 0 || strcmp(last, "global_step") == 0;
}

static int compare_values(const void *left, const void *right)
{
    const struct dcp_value *a = left, *b = right;
    int order = strcmp(a->item->entry->key, b->item->entry->key);
    order = order ? order : dimensions_compare(&a->item->start, &b->item->start);
    return order ? order : a->rank - b->rank;
}

static bool are_alike(const struct dcp_entry *a, const struct dcp_entry *b)
{
    return a->is_tensor == b->is_tensor && strcmp(a->dtype, b->dtype) == 0 &&
           dimensions_compare(&a->shape, &b->shape) == 0;
}

/* Only the rank that is behind is blamed, and only once. */
static void check_step(struct reader *reader, const struct dcp_value *const copies[2],
                       const struct part_value steps[2])
{
    failure_list *failures = &reader->contents->failures;
    int older = steps[1].number < steps[0].number;
    const char *path = copies[older]->path;
    VEC_EACH (failure, failures)
        if (strcmp(failure->file, path) == 0)
            return;
    struct error error;
    error_format(&error, "has %s for '%s', but %s has %s", steps[older].text,
                 copies[older]->item->entry->key, path_last_name(copies[!older]->path),
                 steps[!older].text);
    failure_add(failures, READ_STALE, path, dcp_rank(path), &error);
}

/* Comparing means reading both again, which verifying needs only for steps. */
static bool is_same_copy(struct reader *reader, const struct dcp_value *first,
                         const struct dcp_value *copy)
{
    bool same = first->parts.count == copy->parts.count;
    for (size_t i = 0; i < first->parts.count && i < copy->parts.count; i++) {
        const struct part *a = &first->parts.items[i], *b = &copy->parts.items[i];
        bool is_step = dcp_counts_steps(a->name) && strcmp(a->name, first->item->entry->name) == 0;
        struct part_value values[2];
        struct error ignored; /* comparing the copy, which is then kept, reports it */
        if (reader->verify_only && !is_step)
            continue;
        if (strcmp(a->name, b->name) != 0 ||
            part_evaluate(reader->folder, a, &values[0], &ignored) < 0 ||
            part_evaluate(reader->folder, b, &values[1], &ignored) < 0)
            return false;
        same &= values[0].digest == values[1].digest;
        if (is_step && values[0].has_number && values[1].has_number &&
            values[0].number != values[1].number)
            check_step(reader, (const struct dcp_value *[]){first, copy}, values);
    }
    return same;
}

static void move_parts(struct dcp_value *value, bool by_rank, part_list *to)
{
    size_t length = strlen(value->item->entry->name);
    VEC_EACH (part, &value->parts) {
        char *name = part->name;
        if (by_rank) {
            part->name = xasprintf("%.*s@rank%d%s", (int)length, name, value->rank, name + length);
            free(name);
        }
        VEC_PUSH(to, *part);
    }
    VEC_FREE(&value->parts);
}

static void copy_dimensions(const dimensions *from, dimensions *to)
{
    VEC_EACH (size, from)
        VEC_PUSH(to, *size);
}

/* Gives whether the chunk's values can be read. */
static bool move_pieces(struct dcp_value *chunk, struct part *tensor)
{
    struct part *stored = chunk->parts.items;
    if (!chunk->parts.count || stored->pieces.count != 1)
        return false;
    memcpy(tensor->dtype, stored->dtype, sizeof tensor->dtype);
    tensor->opaque = stored->opaque;
    struct part_piece piece = stored->pieces.items[--stored->pieces.count];
    if (dimensions_compare(&chunk->item->extent, &tensor->shape) != 0) {
        copy_dimensions(&chunk->item->start, &piece.start);
        copy_dimensions(&chunk->item->extent, &piece.extent);
    }
    VEC_PUSH(&tensor->pieces, piece);
    return true;
}

/* All of the values have one key. Leaves the first copy of each chunk at the front, and counts
 * those. */
static size_t set_copies_aside(struct reader *reader, struct dcp_value *values, size_t count)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        struct dcp_value *last = &values[kept - 1], next = values[i];
        bool alike = are_alike(last->item->entry, next.item->entry);
        bool is_copy = next.rank != last->rank &&
                       dimensions_compare(&last->item->start, &next.item->start) == 0;
        if (alike && !is_copy) {
            values[i] = values[kept];
            values[kept++] = next;
        } else if (!alike || !is_same_copy(reader, last, &next)) {
            move_parts(&values[i], true, &reader->contents->parts);
        }
    }
    return kept;
}

static int join_key(struct reader *reader, struct dcp_value *values, size_t count)
{
    const struct dcp_entry *entry = values->item->entry;
    part_list *parts = &reader->contents->parts;
    count = set_copies_aside(reader, values, count);
    if (!entry->is_tensor) {
        move_parts(values, false, parts);
        return 0;
    }
    struct part *tensor = part_add_tensor(parts, entry->name, entry->dtype);
    struct tiling tiling = {0};
    bool readable = true;
    copy_dimensions(&entry->shape, &tensor->shape);
    for (size_t i = 0; i < count; i++) {
        tiling_add(&tiling, &values[i].item->start, &values[i].item->extent);
        readable &= move_pieces(&values[i], tensor);
    }
    int result = tiling_check(&tiling, entry->key, &entry->shape, reader->bytes.error);
    while ((!readable || result < 0) && tensor->pieces.count)
        piece_free(&tensor->pieces.items[--tensor->pieces.count]);
    return result;
}

int dcp_join(struct reader *reader, dcp_values *values)
{
    VEC_SORT(values, compare_values);
    int result = 0;
    for (size_t first = 0, end = 0; first < values->count; first = end) {
        const char *key = values->items[first].item->entry->key;
        while (end < values->count && strcmp(values->items[end].item->entry->key, key) == 0)
            end++;
        int joined = join_key(reader, values->items + first, end - first);
        result = joined < 0 ? joined : result;
    }
    return result;
}
