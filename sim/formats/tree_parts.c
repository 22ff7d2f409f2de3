/* Turns a tree of values into parts. A shared node is listed wherever it is reached, so a few bytes
 * can stand for any number of parts. All work is therefore taken from a budget. */
#include <inttypes.h>
#include <math.h>

#include "runtime/base/rng.h"
#include "sim/formats/elements.h"
#include "sim/formats/tree.h"

#define MAX_DEPTH 200
#define MAX_KEY_BYTES 200
#define BASE_BUDGET (16 << 20)
#define MAX_BUDGET (512 << 20)
#define BUDGET_PER_BYTE 256
/* Views of one storage, and compression, give more elements than a file has bytes. */
#define BASE_ELEMENTS (16 << 20)
#define ELEMENTS_PER_BYTE 1024

struct tree_walk {
    const struct value_tree *tree;
    const char *path;
    part_list *parts;
    struct buffer name;
    int depth;
    int64_t budget;    /* in bytes, allocated or looked at */
    uint64_t elements; /* that may still be left to read from the file */
};

static bool spend(struct tree_walk *walk, uint64_t bytes)
{
    walk->budget -= (int64_t)bytes;
    return walk->budget >= 0;
}

static void spend_elements(struct tree_walk *walk, uint64_t count)
{
    if (__builtin_sub_overflow(walk->elements, count, &walk->elements))
        walk->budget = -1;
}

static bool is_number(const struct value_node *node)
{
    return node->kind == VALUE_INTEGER || node->kind == VALUE_FLOAT;
}

static double number_of(const struct value_node *node)
{
    return node->kind == VALUE_FLOAT ? node->real
           : node->text              ? strtod(node->text, NULL)
                                     : (double)node->integer;
}

static uint64_t digest_number(const struct value_node *node)
{
    if (node->kind == VALUE_INTEGER)
        return node->text ? digest_bytes(PART_NUMBER, node->text, node->size)
                          : rng_derive(PART_NUMBER, node->integer);
    double real = isnan(node->real) ? NAN : node->real;
    if (fabs(real) < 0x1p63 && real == floor(real))
        return rng_derive(PART_NUMBER, (int64_t)real);
    return digest_bytes(PART_NUMBER, &real, sizeof real);
}

/* Writes a value that can be a key. False for one that cannot be written in full. */
static bool print_plain(struct tree_walk *walk, const struct value_node *node, int depth,
                        struct buffer *out)
{
    char real[32];
    if (!spend(walk, 16 + (node->text ? node->size : 0)) || depth > MAX_DEPTH)
        return false;
    switch (node->kind) {
    case VALUE_NULL:
        buffer_printf(out, "null");
        return true;
    case VALUE_BOOLEAN:
        buffer_printf(out, "%s", node->integer ? "true" : "false");
        return true;
    case VALUE_FLOAT:
        float_text(node->real, false, real);
        buffer_printf(out, "%s", real);
        return true;
    case VALUE_INTEGER:
        if (!node->text)
            buffer_printf(out, "%" PRId64, node->integer);
        /* fall through */
    case VALUE_GLOBAL:
        buffer_printf(out, "%s", node->text ? node->text : "");
        return true;
    case VALUE_TEXT:
    case VALUE_BYTES:
        buffer_printf(out, "%s", !depth ? "" : node->kind == VALUE_TEXT ? "'" : "b'");
        for (size_t i = 0; node->text && i < node->size; i++)
            if (!node->text[i] || (depth && strchr("'\\", node->text[i])))
                buffer_printf(out, "\\x%02x", node->text[i]);
            else
                buffer_add(out, &node->text[i], 1);
        buffer_printf(out, "%s", depth ? "'" : "");
        return node->text != NULL;
    case VALUE_LIST:
        buffer_printf(out, "(");
        VEC_EACH (item, &node->items) {
            buffer_printf(out, "%s", item == node->items.items ? "" : ", ");
            if (!print_plain(walk, *item, depth + 1, out))
                return false;
        }
        buffer_printf(out, ")");
        return true;
    case VALUE_OBJECT: /* such as a member of an enumeration */
        buffer_printf(out, "%s", node->text);
        return !node->state && !node->items.count && node->arguments &&
               print_plain(walk, node->arguments, depth + 1, out);
    default:
        return false;
    }
}

static struct part *add(struct tree_walk *walk, enum part_kind kind, const char *dtype)
{
    spend(walk, sizeof(struct part) + walk->name.size);
    return part_add(walk->parts, buffer_text(&walk->name), kind, dtype);
}

static void add_text(struct tree_walk *walk, const char *text, size_t size)
{
    if (spend(walk, sizeof(struct part) + walk->name.size + size))
        part_add_text(walk->parts, buffer_text(&walk->name), text, size);
}

static void add_scalar(struct tree_walk *walk, const struct value_node *node, enum part_kind kind,
                       const char *dtype)
{
    struct buffer text = {0};
    struct part_value *value = &add(walk, kind, dtype)->value;
    print_plain(walk, node, 0, &text);
    value_set_text(value, buffer_text(&text));
    value->has_number = kind == PART_NUMBER;
    value->number = value->has_number ? number_of(node) : 0;
    value->digest =
        value->has_number ? digest_number(node) : digest_bytes(kind, text.data, text.size);
    buffer_free(&text);
}

/* False if not all of the items are numbers. */
static bool add_numbers(struct tree_walk *walk, const value_nodes *items, const char *brackets)
{
    bool floats = false;
    VEC_EACH (item, items) {
        if (!is_number(*item) || !spend(walk, sizeof(double) + (*item)->size))
            return false;
        floats |= (*item)->kind == VALUE_FLOAT;
    }
    struct part *list = add(walk, PART_LIST, floats ? "float" : items->count ? "int" : "list");
    VEC_PUSH(&list->shape, (int64_t)items->count);
    struct buffer text = {0}, numbers = {0};
    buffer_add(&text, brackets, 1);
    list->value.digest = rng_derive(PART_LIST, brackets[0]);
    VEC_EACH (item, items) {
        list->value.digest = rng_derive(list->value.digest, digest_number(*item));
        buffer_add(&numbers, &(double){number_of(*item)}, sizeof(double));
        if (text.size < VALUE_TEXT_BYTES) {
            buffer_printf(&text, "%s", item == items->items ? "" : ", ");
            print_plain(walk, *item, 0, &text);
        }
    }
    buffer_add(&text, brackets + 1, 1);
    value_set_text(&list->value, text.data);
    buffer_free(&text);
    if (items->count)
        VEC_PUSH(&list->pieces, {.size = numbers.size, .held = numbers.data});
    return true;
}

/* The order of a set's members changes from one process to the next. */
static bool add_set(struct tree_walk *walk, const value_nodes *items)
{
    strings members = {0};
    bool plain = true;
    for (size_t i = 0; plain && i < items->count; i++) {
        struct buffer member = {0};
        plain = print_plain(walk, items->items[i], 1, &member);
        VEC_PUSH(&members, buffer_take(&member));
    }
    strings_sort(&members);
    struct buffer text = {0};
    buffer_printf(&text, "{");
    VEC_EACH (member, &members)
        buffer_printf(&text, "%s%s", member == members.items ? "" : ", ", *member);
    buffer_printf(&text, "}");
    if (plain)
        add_text(walk, text.data, text.size);
    buffer_free(&text);
    strings_free(&members);
    return plain;
}

static void add_bytes(struct tree_walk *walk, const struct value_node *node)
{
    if (!spend(walk, 2 * sizeof(struct part) + walk->name.size + (node->text ? node->size : 0)))
        return;
    spend_elements(walk, node->size);
    struct part *part = part_add_bytes(walk->parts, buffer_text(&walk->name), walk->path,
                                       node->integer, node->size);
    if (node->text)
        part->pieces.items[0].held = xmemdup(node->text, node->size + 1);
}

static void add_tensor(struct tree_walk *walk, const struct part *stored)
{
    struct part *tensor = add(walk, PART_TENSOR, stored->dtype);
    uint64_t count;
    tensor->opaque = stored->opaque;
    VEC_EACH (size, &stored->shape)
        VEC_PUSH(&tensor->shape, *size);
    if (count_elements(stored->shape.items, stored->shape.count, &count) < 0)
        count = UINT64_MAX;
    VEC_EACH (piece, &stored->pieces) {
        spend_elements(walk, piece->decode && piece->size > count ? piece->size : count);
        if (!spend(walk, sizeof *piece + 16 * stored->shape.count + strlen(walk->path) +
                             (piece->held ? piece->size : 0)))
            return;
        struct part_piece *copy = VEC_ADD(&tensor->pieces);
        *copy = (struct part_piece){xstrdup(walk->path), piece->offset, piece->size,
                                    .big_endian = piece->big_endian, .decode = piece->decode};
        VEC_EACH (stride, &piece->strides)
            VEC_PUSH(&copy->strides, *stride);
        copy->held = piece->held ? xmemdup(piece->held, piece->size + 1) : NULL;
        copy->context = piece->context ? xmemdup(piece->context, walk->tree->context_size) : NULL;
    }
}

static void walk_node(struct tree_walk *walk, struct value_node *node);

static void walk_child(struct tree_walk *walk, const char *key, struct value_node *child)
{
    size_t before = walk->name.size, length = strlen(key);
    buffer_printf(&walk->name, "%s%.*s", before ? "/" : "", MAX_KEY_BYTES, key);
    if (length > MAX_KEY_BYTES)
        buffer_printf(&walk->name, "...%016" PRIx64, digest_bytes(0, key, length));
    walk_node(walk, child);
    walk->name.data[walk->name.size = before] = '\0';
}

static void walk_items(struct tree_walk *walk, const value_nodes *items)
{
    if (add_numbers(walk, items, "[]"))
        return;
    for (size_t i = 0; i < items->count && walk->budget >= 0; i++) {
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        walk_child(walk, index, items->items[i]);
    }
}

static void walk_pairs(struct tree_walk *walk, const value_nodes *items)
{
    for (size_t i = 0; i + 1 < items->count && walk->budget >= 0; i += 2) {
        struct buffer key = {0};
        if (!print_plain(walk, items->items[i], 0, &key)) {
            key.size = 0;
            buffer_printf(&key, "__key%zu__", i / 2);
            walk_child(walk, key.data, items->items[i]);
            key.size = 0;
            buffer_printf(&key, "__value%zu__", i / 2);
        }
        walk_child(walk, key.size ? key.data : "''", items->items[i + 1]);
        buffer_free(&key);
    }
}

static void walk_object(struct tree_walk *walk, const struct value_node *node)
{
    struct value_node class = {VALUE_GLOBAL, .text = node->text, .size = node->size};
    walk_child(walk, "__class__", &class);
    if (node->arguments && (node->arguments->kind != VALUE_LIST || node->arguments->items.count))
        walk_child(walk, "__args__", node->arguments);
    if (node->items.count)
        (node->keyed ? walk_pairs : walk_items)(walk, &node->items);
}

static void walk_content(struct tree_walk *walk, const struct value_node *node)
{
    switch (node->kind) {
    case VALUE_NULL:
        add_scalar(walk, node, PART_NULL, "null");
        break;
    case VALUE_BOOLEAN:
        add_scalar(walk, node, PART_BOOLEAN, "bool");
        break;
    case VALUE_INTEGER:
    case VALUE_FLOAT:
        add_scalar(walk, node, PART_NUMBER, node->kind == VALUE_FLOAT ? "float" : "int");
        break;
    case VALUE_TEXT:
    case VALUE_GLOBAL:
        add_text(walk, node->text, node->size);
        break;
    case VALUE_BYTES:
        add_bytes(walk, node);
        break;
    case VALUE_SET:
        if (!add_set(walk, &node->items))
            walk_items(walk, &node->items);
        break;
    case VALUE_LIST:
        walk_items(walk, &node->items);
        break;
    case VALUE_MAP:
        if (!node->items.count)
            add_numbers(walk, &node->items, "{}");
        walk_pairs(walk, &node->items);
        break;
    case VALUE_OBJECT:
        walk_object(walk, node);
        break;
    case VALUE_TENSOR:
        add_tensor(walk, &walk->tree->tensors.items[node->integer]);
        break;
    }
}

static void walk_node(struct tree_walk *walk, struct value_node *node)
{
    if (walk->depth == MAX_DEPTH)
        walk->budget = -1;
    if (!spend(walk, 16))
        return;
    if (node->open_at) {
        char text[48];
        add_text(walk, text,
                 snprintf(text, sizeof text, "(the value %d up)", walk->depth + 1 - node->open_at));
        return;
    }
    node->open_at = ++walk->depth;
    walk_content(walk, node);
    if (node->state && node->state->kind == VALUE_MAP)
        walk_pairs(walk, &node->state->items);
    else if (node->state)
        walk_child(walk, "__state__", node->state);
    node->open_at = 0;
    walk->depth--;
}

int tree_list_parts(const struct value_tree *tree, const char *name, const char *path,
                    struct span bytes, part_list *parts)
{
    size_t first = parts->count;
    double size = (double)bytes.source->size;
    struct tree_walk walk = {
        tree, path, parts,
        .budget = (int64_t)fmin(BASE_BUDGET + size * BUDGET_PER_BYTE, MAX_BUDGET),
        .elements = (uint64_t)fmin(BASE_ELEMENTS + size * ELEMENTS_PER_BYTE, 0x1p62)};
    buffer_printf(&walk.name, "%s", name);
    walk_node(&walk, tree->root);
    buffer_free(&walk.name);
    if (walk.budget >= 0)
        return 0;
    parts_truncate(parts, first);
    return fail_as(bytes.error, READ_UNCHECKED,
                   "holds too many values, or nests them too deeply, to list them");
}
