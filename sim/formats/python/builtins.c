/* Python's own types, which each protocol of pickle writes in another way. */
#include "sim/formats/python/pickle.h"

#define MAX_LONG_BYTES 512 /* a longer integer stays a string of bytes */

static struct value_node *from_latin1(struct value_tree *tree, const struct value_node *text)
{
    struct value_node *node = tree_add(tree, VALUE_BYTES);
    const uint8_t *in = (const uint8_t *)text->text;
    tree_set_text(tree, node, NULL, text->size);
    node->size = 0;
    for (size_t i = 0; i < text->size; i++) {
        uint8_t byte = in[i];
        node->text[node->size++] = (char)(byte < 0x80 ? byte : byte << 6 | (in[++i] & 0x3f));
    }
    return node;
}

/* A collection of the members of `list`, which may be NULL. Those of a map are pairs. */
static struct value_node *collect(struct value_tree *tree, enum value_kind kind,
                                  const struct value_node *list)
{
    struct value_node *node = tree_add(tree, kind);
    for (size_t i = 0; value_item(list, i); i++) {
        struct value_node *item = value_item(list, i);
        tree->text_bytes += 2 * sizeof(void *);
        if (kind == VALUE_MAP && !value_item(item, 1))
            return NULL;
        VEC_PUSH(&node->items, kind == VALUE_MAP ? value_item(item, 0) : item);
        if (kind == VALUE_MAP)
            VEC_PUSH(&node->items, value_item(item, 1));
    }
    return node;
}

static bool names(const struct value_node *function, const char *name)
{
    return value_is(function, VALUE_GLOBAL, name);
}

static struct value_node *call_builtin(struct value_tree *tree, const struct value_node *function,
                                       const struct value_node *arguments)
{
    struct value_node *first = value_item(arguments, 0), *second = value_item(arguments, 1);
    if (names(function, "_codecs.encode") && first && first->kind == VALUE_TEXT &&
        value_is(second, VALUE_TEXT, "latin1"))
        return from_latin1(tree, first);
    if (names(function, "collections.defaultdict"))
        return tree_add(tree, VALUE_MAP);
    if (second)
        return NULL;
    if (names(function, "builtins.bytes") || names(function, "builtins.bytearray")) {
        if (first)
            return first->kind == VALUE_BYTES ? first : NULL;
        return from_latin1(tree, &(struct value_node){VALUE_TEXT});
    }
    if (first && first->kind != VALUE_LIST)
        return NULL;
    if (names(function, "collections.OrderedDict"))
        return collect(tree, VALUE_MAP, first);
    if (names(function, "builtins.set") || names(function, "builtins.frozenset"))
        return collect(tree, VALUE_SET, first);
    return names(function, "torch.Size") ? first : NULL;
}

struct value_node *python_call(struct value_tree *tree, struct value_node *function,
                               struct value_node *arguments)
{
    struct value_node *node = call_builtin(tree, function, arguments);
    if (node)
        return node;
    if (names(function, "copyreg._reconstructor") &&
        names(value_item(arguments, 1), "builtins.object")) {
        function = value_item(arguments, 0);
        arguments = tree_add(tree, VALUE_LIST);
    }
    if (function->kind != VALUE_GLOBAL) { /* such as a method, which getattr gives */
        struct value_node *both = tree_add(tree, VALUE_LIST);
        VEC_PUSH(&both->items, function);
        VEC_PUSH(&both->items, arguments);
        arguments = both;
    }
    const char *name = function->kind == VALUE_GLOBAL ? function->text : "call";
    node = tree_add(tree, VALUE_OBJECT);
    tree_set_text(tree, node, name, strlen(name));
    node->arguments = arguments;
    return node;
}

void python_set_long(struct value_tree *tree, struct value_node *node)
{
    uint8_t *bytes = (uint8_t *)node->text;
    size_t size = node->size;
    if (size > MAX_LONG_BYTES)
        return;
    bool negative = size && bytes[size - 1] >= 0x80;
    for (size_t i = 0, carry = 1; negative && i < size; i++, carry >>= 8)
        bytes[i] = (uint8_t)(carry += (uint8_t)~bytes[i]);
    char digits[3 * MAX_LONG_BYTES + 2], *end = digits + sizeof digits, *at = end;
    do {
        unsigned rest = 0;
        for (size_t i = size; i-- > 0; rest %= 10)
            bytes[i] = (rest = rest << 8 | bytes[i]) / 10;
        *--at = (char)('0' + rest);
        while (size && !bytes[size - 1])
            size--;
    } while (size);
    if (negative)
        *--at = '-';
    tree_set_integer(tree, node, at, end - at);
}

void python_unescape(const char *text, size_t size, bool is_repr, struct buffer *out)
{
    for (size_t i = 0; i < size; i++) {
        uint32_t code = (uint8_t)text[i];
        int escape = code == '\\' && i + 1 < size ? text[i + 1] : 0;
        size_t count = is_repr         ? (escape == 'x' ? 2 : 0)
                       : escape == 'u' ? 4
                       : escape == 'U' ? 8
                                       : 0;
        if (count && count + 2 <= size - i) {
            char digits[9] = {0};
            memcpy(digits, text + i + 2, count);
            code = strtoul(digits, NULL, 16) & 0x1fffff;
            i += count + 1;
        } else if (is_repr && escape) {
            code = escape == 'n' ? '\n' : escape == 'r' ? '\r' : escape == 't' ? '\t' : escape;
            i++;
        }
        if (is_repr)
            buffer_add(out, &(uint8_t){code}, 1);
        else
            utf8_add(out, code);
    }
}
