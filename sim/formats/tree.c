#include "sim/formats/tree.h"

#include <errno.h>

#define MAX_NODES (2 << 20)
#define MAX_TEXT_BYTES (256 << 20)

struct value_node *tree_add(struct value_tree *tree, enum value_kind kind)
{
    struct value_node *node = xcalloc(1, sizeof *node);
    node->kind = kind;
    VEC_PUSH(&tree->nodes, node);
    return node;
}

void tree_set_text(struct value_tree *tree, struct value_node *node, const char *text, size_t size)
{
    char *room = xcalloc(size + 1, 1);
    if (text)
        memcpy(room, text, size);
    free(node->text);
    node->text = room;
    node->size = size;
    tree->text_bytes += size;
}

void tree_set_integer(struct value_tree *tree, struct value_node *node, const char *digits,
                      size_t size)
{
    node->kind = VALUE_INTEGER;
    tree_set_text(tree, node, digits, size);
    errno = 0;
    node->integer = strtoll(node->text, NULL, 10);
    if (errno != ERANGE) {
        free(node->text);
        node->text = NULL;
        node->size = 0;
    }
}

struct value_node *tree_add_integer(struct value_tree *tree, const char *digits, size_t size)
{
    struct value_node *node = tree_add(tree, VALUE_INTEGER);
    tree_set_integer(tree, node, digits, size);
    return node;
}

void tree_set_tensor(const struct value_tree *tree, struct value_node *node)
{
    node->kind = VALUE_TENSOR;
    node->integer = (int64_t)tree->tensors.count - 1;
}

struct part_piece tree_piece_of(struct value_tree *tree, const struct value_node *bytes,
                                uint64_t skipped, uint64_t size)
{
    if (!bytes->text)
        return (struct part_piece){.offset = bytes->integer + skipped, .size = size};
    tree->text_bytes += size;
    return (struct part_piece){.size = size, .held = xmemdup(bytes->text + skipped, size + 1)};
}

int tree_check_room(const struct value_tree *tree, uint64_t more, struct error *error)
{
    if (tree->nodes.count > MAX_NODES || more > MAX_TEXT_BYTES ||
        tree->text_bytes + more > MAX_TEXT_BYTES)
        return fail_as(error, READ_UNCHECKED, "holds too many values to read them one by one");
    return 0;
}

void value_tree_free(struct value_tree *tree)
{
    VEC_EACH (node, &tree->nodes) {
        VEC_FREE(&(*node)->items);
        free((*node)->text);
        free(*node);
    }
    VEC_FREE(&tree->nodes);
    parts_free(&tree->tensors);
    *tree = (struct value_tree){0};
}

struct value_node *value_item(const struct value_node *list, size_t index)
{
    return list && list->kind == VALUE_LIST && index < list->items.count ? list->items.items[index]
                                                                         : NULL;
}

struct value_node *value_field(const struct value_node *node, const char *key)
{
    if (node && node->kind == VALUE_OBJECT)
        node = node->state;
    for (size_t i = 0; node && node->kind == VALUE_MAP && i + 1 < node->items.count; i += 2)
        if (value_is(node->items.items[i], VALUE_TEXT, key))
            return node->items.items[i + 1];
    return NULL;
}

const char *value_text(const struct value_node *node)
{
    return node && (node->kind == VALUE_TEXT || node->kind == VALUE_GLOBAL ||
                    node->kind == VALUE_OBJECT)
               ? node->text
               : NULL;
}

bool value_is(const struct value_node *node, enum value_kind kind, const char *text)
{
    return node && node->kind == kind && node->text && node->size == strlen(text) &&
           strcmp(node->text, text) == 0;
}

bool value_integer(const struct value_node *node, int64_t *integer)
{
    if (!node || node->kind != VALUE_INTEGER || node->text)
        return false;
    *integer = node->integer;
    return true;
}

bool value_dimensions(const struct value_node *list, dimensions *out)
{
    if (!list || list->kind != VALUE_LIST || list->items.count > MAX_DIMENSIONS)
        return false;
    VEC_EACH (item, &list->items) {
        int64_t size;
        if (!value_integer(*item, &size) || size < 0)
            return false;
        VEC_PUSH(out, size);
    }
    return true;
}

void utf8_add(struct buffer *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t *bytes = buffer_extend(text, following + 1);
    for (int i = following; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = leads[following] | code;
}
