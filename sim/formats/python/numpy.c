#include "sim/formats/python/numpy.h"

#include <inttypes.h>

#include "sim/formats/elements.h"

const char *numpy_dtype(const char *code)
{
    static const char *const types[][2] = {
        {"f2", "F16"}, {"f4", "F32"}, {"f8", "F64"}, {"c8", "C64"},  {"c16", "C128"},
        {"i1", "I8"},  {"i2", "I16"}, {"i4", "I32"}, {"i8", "I64"},  {"u1", "U8"},
        {"u2", "U16"}, {"u4", "U32"}, {"u8", "U64"}, {"b1", "BOOL"}, {"ml_dtypes.bfloat16", "BF16"},
    };
    for (size_t i = 0; code && i < COUNT_OF(types); i++)
        if (strcmp(code, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

void numpy_set_column_major(const dimensions *shape, struct part_piece *piece)
{
    uint64_t stride = 1;
    VEC_EACH (size, shape) {
        VEC_PUSH(&piece->strides, (int64_t)stride);
        stride *= *size;
    }
}

struct pickled_array {
    const struct value_node *shape, *dtype, *data; /* a scalar has no shape */
    bool column_major;
};

static bool take_apart(const struct value_node *node, struct pickled_array *array)
{
    const struct value_node *arguments = node->arguments, *state = node->state;
    if (value_is(node, VALUE_OBJECT, "numpy._core.multiarray.scalar")) {
        *array = (struct pickled_array){NULL, value_item(arguments, 0), value_item(arguments, 1)};
        return true;
    }
    if (value_is(node, VALUE_OBJECT, "numpy._core.numeric._frombuffer")) {
        const struct value_node *order = value_item(arguments, 3);
        *array = (struct pickled_array){value_item(arguments, 2), value_item(arguments, 1),
                                        value_item(arguments, 0), value_is(order, VALUE_TEXT, "F")};
        return array->column_major || value_is(order, VALUE_TEXT, "C");
    }
    if (!value_is(node, VALUE_OBJECT, "numpy._core.multiarray._reconstruct") ||
        !value_item(state, 4) || value_item(state, 5))
        return false;
    *array = (struct pickled_array){value_item(state, 1), value_item(state, 2),
                                    value_item(state, 4), value_item(state, 3)->integer != 0};
    return true;
}

static void become_number(struct value_tree *tree, struct value_node *node,
                          const struct element_type *type, const char *data, bool big_endian)
{
    uint64_t bits = little_endian(data, type->width), spare = 64 - 8 * type->width;
    bits = big_endian ? __builtin_bswap64(bits) >> spare : bits;
    char digits[24];
    if (type->class == ELEMENT_SIGNED)
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)(bits << spare) >> spare);
    else
        snprintf(digits, sizeof digits, "%" PRIu64, type->class == ELEMENT_FLOAT ? 0 : bits);
    tree_set_integer(tree, node, digits, strlen(digits));
    if (type->class == ELEMENT_BOOLEAN)
        node->kind = VALUE_BOOLEAN;
    if (type->class == ELEMENT_FLOAT) {
        node->kind = VALUE_FLOAT;
        node->real = element_number(type, bits);
    }
}

void numpy_resolve(struct value_tree *tree, struct value_node *node)
{
    struct pickled_array array;
    if (!take_apart(node, &array) || !value_is(array.dtype, VALUE_OBJECT, "numpy.dtype") ||
        !array.data || (array.data->kind != VALUE_BYTES && array.data->kind != VALUE_TEXT))
        return;
    const char *dtype = numpy_dtype(value_text(value_item(array.dtype->arguments, 0)));
    if (!dtype)
        return;
    bool big_endian = value_is(value_item(array.dtype->state, 1), VALUE_TEXT, ">");
    struct part *tensor = part_add_tensor(&tree->tensors, "", dtype);
    const struct element_type *type = element_type_of(tensor);
    struct error ignored; /* it stays an object */
    if ((array.shape && !value_dimensions(array.shape, &tensor->shape)) ||
        part_check_size(tensor, dtype_width(dtype), array.data->size, &ignored) < 0) {
        parts_truncate(&tree->tensors, tree->tensors.count - 1);
    } else if (!array.shape && type->numbers == 1 && array.data->text) {
        parts_truncate(&tree->tensors, tree->tensors.count - 1);
        become_number(tree, node, type, array.data->text, big_endian);
    } else {
        struct part_piece *piece = VEC_ADD(&tensor->pieces);
        *piece = tree_piece_of(tree, array.data, 0, array.data->size);
        piece->big_endian = big_endian;
        if (array.column_major)
            numpy_set_column_major(&tensor->shape, piece);
        node->state = NULL;
        tree_set_tensor(tree, node);
    }
}
