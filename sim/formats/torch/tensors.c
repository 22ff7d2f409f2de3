/* PyTorch pickles a tensor as a call that would rebuild it from a storage, and a storage as a
 * persistent id: ("storage", type, key, device, number of elements). */
#include "sim/formats/torch/pickle.h"

const char *torch_dtype(const struct value_node *global)
{
    static const char *const types[][3] = {
        {"FloatStorage", "float32", "F32"},
        {"DoubleStorage", "float64", "F64"},
        {"HalfStorage", "float16", "F16"},
        {"BFloat16Storage", "bfloat16", "BF16"},
        {"LongStorage", "int64", "I64"},
        {"IntStorage", "int32", "I32"},
        {"ShortStorage", "int16", "I16"},
        {"CharStorage", "int8", "I8"},
        {"ByteStorage", "uint8", "U8"},
        {"UntypedStorage", "uint8", "U8"},
        {"BoolStorage", "bool", "BOOL"},
        {"ComplexFloatStorage", "complex64", "C64"},
        {"ComplexDoubleStorage", "complex128", "C128"},
        {"QInt8Storage", "qint8", "QI8"},
        {"QUInt8Storage", "quint8", "QU8"},
        {"QInt32Storage", "qint32", "QI32"},
        {"QUInt4x2Storage", "quint4x2", "QU4X2"},
        {"QUInt2x4Storage", "quint2x4", "QU2X4"},
        {"", "complex32", "C32"},
        {"", "float8_e4m3fn", "F8_E4M3"},
        {"", "float8_e5m2", "F8_E5M2"},
        {"", "float8_e4m3fnuz", "F8_E4M3FNUZ"},
        {"", "float8_e5m2fnuz", "F8_E5M2FNUZ"},
        {"", "float8_e8m0fnu", "F8_E8M0"},
        {"", "uint16", "U16"},
        {"", "uint32", "U32"},
        {"", "uint64", "U64"},
    };
    const char *dot = value_text(global) ? strrchr(global->text, '.') : NULL;
    for (size_t i = 0; dot && dot[1] && i < COUNT_OF(types); i++)
        if (strcmp(dot + 1, types[i][0]) == 0 || strcmp(dot + 1, types[i][1]) == 0)
            return types[i][2];
    return NULL;
}

size_t torch_storage_width(const struct value_node *id)
{
    const char *dtype = torch_dtype(value_item(id, 1));
    return !dtype ? 0 : dtype_width(dtype) ? dtype_width(dtype) : 1;
}

void torch_storages_free(torch_storages *storages)
{
    VEC_EACH (storage, storages)
        piece_free(&storage->piece);
    VEC_FREE(storages);
}

static int compare_keys(const void *left, const void *right)
{
    const struct torch_storage *a = left, *b = right;
    return strcmp(a->key, b->key);
}

/* `size` bytes from `skipped` on. A compressed piece can only be cut at its start. */
static struct part_piece cut_piece(struct value_tree *tree, const struct part_piece *whole,
                                   uint64_t skipped, uint64_t size)
{
    tree->text_bytes += whole->held ? size : 0;
    return (struct part_piece){
        .offset = whole->offset + skipped,
        .size = whole->decode ? whole->size : size,
        .big_endian = whole->big_endian,
        .held = whole->held ? xmemdup(whole->held + skipped, size + 1) : NULL,
        .decode = whole->decode,
        .context = whole->context ? xmemdup(whole->context, tree->context_size) : NULL};
}

/* A storage becomes a tensor of one dimension. */
static int set_storage(struct value_tree *tree, struct value_node *node,
                       const struct value_node *id, const struct part_piece *piece,
                       struct error *error)
{
    size_t width = torch_storage_width(id);
    const struct value_node *view = value_item(id, 5);
    int64_t count;
    if (!width || (view && view->kind != VALUE_NULL))
        return fail_as(error, READ_UNCHECKED, "has a storage of an unknown type");
    if (!value_integer(value_item(id, 4), &count) || (uint64_t)count > piece->size / width)
        return fail(error, "has a storage that is smaller than its pickle says");
    struct part *tensor = part_add_tensor(&tree->tensors, "", torch_dtype(value_item(id, 1)));
    VEC_PUSH(&tensor->shape, count);
    VEC_PUSH(&tensor->pieces, cut_piece(tree, piece, 0, count * width));
    tree_set_tensor(tree, node);
    return 0;
}

static int resolve_storage(struct value_tree *tree, struct value_node *node,
                           const torch_storages *storages, struct error *error)
{
    struct torch_storage key = {value_text(value_item(node->arguments, 2))};
    const struct torch_storage *storage =
        key.key && storages->count
            ? bsearch(&key, storages->items, storages->count, sizeof key, compare_keys)
            : NULL;
    if (!storage)
        return fail(error, "lacks the storage %s, which its pickle names", key.key ? key.key : "?");
    return set_storage(tree, node, node->arguments, &storage->piece, error);
}

/* In a plain pickle a storage is a whole file of the old format, as a string of bytes. That string
 * itself becomes the storage, so that it is read once however often it is named. */
static int resolve_embedded(struct value_tree *tree, struct value_node *bytes, struct span file)
{
    struct source *outer = file.source->whole ? file.source->whole : file.source;
    struct source source = bytes->text ? source_of_bytes(bytes->text, bytes->size)
                                       : source_range(outer, bytes->integer, bytes->size);
    struct span span = span_at(&source, 0, source.size, file.error);
    struct value_tree inner = {0};
    torch_storages storages = {0};
    int result = torch_read_legacy(&span, &inner, &storages);
    if (result == 0 && storages.count != 1)
        result = fail(file.error, "has a storage that does not parse");
    if (result == 0) {
        const struct part_piece *found = &storages.items[0].piece;
        struct part_piece piece =
            tree_piece_of(tree, bytes, found->offset - source.base, found->size);
        result = set_storage(tree, bytes, inner.root->arguments, &piece, file.error);
        piece_free(&piece);
    }
    torch_storages_free(&storages);
    value_tree_free(&inner);
    return result;
}

/* How many elements lie from the view's first to its last. */
static bool count_reach(const dimensions *shape, const dimensions *strides, uint64_t *reach)
{
    uint64_t count, step;
    if (strides->count != shape->count || count_elements(shape->items, shape->count, &count) < 0)
        return false;
    *reach = count > 0;
    for (size_t i = 0; count && i < shape->count; i++)
        if (__builtin_mul_overflow(shape->items[i] - 1, strides->items[i], &step) ||
            __builtin_add_overflow(*reach, step, reach))
            return false;
    return true;
}

/* The arguments start with the storage, the offset, the shape and the strides. `type` is NULL
 * where the storage gives it. */
static int resolve_view(struct value_tree *tree, struct value_node *node,
                        const struct value_node *arguments, const struct value_node *type,
                        struct error *error)
{
    const struct value_node *first = value_item(arguments, 0);
    if (!first || first->kind != VALUE_TENSOR || (type && !torch_dtype(type)))
        return 0; /* it stays an object, and compares by its arguments */
    struct part storage = tree->tensors.items[first->integer];
    const char *dtype = type ? torch_dtype(type) : storage.dtype;
    if (starts_with(dtype, "QU") && !dtype_width(dtype))
        return 0; /* so does one with several elements in a byte */
    if (storage.shape.count != 1)
        return fail(error, "has a tensor without a storage");
    uint64_t width = dtype_width(dtype) ? dtype_width(dtype) : 1, reach;
    uint64_t bytes =
        storage.shape.items[0] * (dtype_width(storage.dtype) ? dtype_width(storage.dtype) : 1);
    const struct part_piece *whole = storage.pieces.items;
    struct part *tensor = part_add_tensor(&tree->tensors, "", dtype);
    dimensions strides = {0};
    int64_t offset;
    bool fits = value_integer(value_item(arguments, 1), &offset) && offset >= 0 &&
                value_dimensions(value_item(arguments, 2), &tensor->shape) &&
                value_dimensions(value_item(arguments, 3), &strides) &&
                count_reach(&tensor->shape, &strides, &reach);
    uint64_t room = (whole->size < bytes ? whole->size : bytes) / width;
    if (!fits || (reach && ((uint64_t)offset > room || reach > room - offset))) {
        VEC_FREE(&strides);
        return fail(error, "has a tensor that does not fit in its storage");
    }
    VEC_PUSH(&tensor->pieces, cut_piece(tree, whole, reach ? offset * width : 0, reach * width));
    tensor->pieces.items[0].strides = strides;
    tree_set_tensor(tree, node);
    return 0;
}

static void add_field(struct value_tree *tree, struct value_node *map, const char *key,
                      struct value_node *value)
{
    if (!value)
        return;
    struct value_node *name = tree_add(tree, VALUE_TEXT);
    tree_set_text(tree, name, key, strlen(key));
    VEC_PUSH(&map->items, name);
    VEC_PUSH(&map->items, value);
}

/* What else the tensor's value depends on, or what a script attached to it. */
static void attach(struct value_tree *tree, struct value_node *node, const char *key,
                   struct value_node *value)
{
    if (node->kind != VALUE_TENSOR || !value || value->kind == VALUE_NULL ||
        (value->kind == VALUE_MAP && !value->items.count))
        return;
    struct value_node *state = tree_add(tree, VALUE_MAP);
    add_field(tree, state, "data", node->state);
    add_field(tree, state, key, value);
    node->state = state;
}

/* A sparse tensor is listed as the dense ones that it is made of. */
static void resolve_sparse(struct value_tree *tree, struct value_node *node,
                           const struct value_node *arguments)
{
    static const char *const keys[][4] = {
        {"indices", "values", "size", "is_coalesced"},
        {"compressed_indices", "plain_indices", "values", "size"},
    };
    const struct value_node *data = value_item(arguments, 1), *third = value_item(data, 2);
    if (!third || value_item(data, 4))
        return;
    node->kind = VALUE_MAP;
    node->items.count = 0;
    struct value_node *layout = value_item(arguments, 0);
    add_field(tree, node, "layout",
              value_item(layout->arguments, 0) ? value_item(layout->arguments, 0) : layout);
    for (size_t i = 0; i < 4; i++)
        add_field(tree, node, keys[third->kind == VALUE_TENSOR][i], value_item(data, i));
}

static void take_over(struct value_node *node, const struct value_node *tensor)
{
    if (tensor && tensor->kind == VALUE_TENSOR) {
        node->kind = VALUE_TENSOR;
        node->integer = tensor->integer;
        node->state = tensor->state;
    }
}

static int resolve_call(struct value_tree *tree, struct value_node *node, const char *function,
                        const struct value_node *arguments, struct span file)
{
    static const char rebuild[] = "torch._utils._rebuild_";
    struct value_node *first = value_item(arguments, 0);
    if (strcmp(function, "torch.storage._load_from_bytes") == 0) {
        if (first && first->kind == VALUE_BYTES)
            TRY(resolve_embedded(tree, first, file));
        take_over(node, first);
    }
    const char *what = starts_with(function, rebuild) ? function + strlen(rebuild) : "";
    bool typed = strcmp(what, "tensor_v3") == 0;
    if (typed || strcmp(what, "tensor_v2") == 0 || strcmp(what, "tensor") == 0) {
        TRY(resolve_view(tree, node, arguments, typed ? value_item(arguments, 6) : NULL,
                         file.error));
        attach(tree, node, "flags", value_item(arguments, 6 + typed));
    } else if (strcmp(what, "qtensor") == 0) {
        TRY(resolve_view(tree, node, arguments, NULL, file.error));
        attach(tree, node, "quantizer", value_item(arguments, 4));
    } else if (starts_with(what, "parameter")) {
        take_over(node, first);
        attach(tree, node, "attributes", value_item(arguments, 3));
    } else if (strcmp(what, "sparse_tensor") == 0) {
        resolve_sparse(tree, node, arguments);
    }
    return 0;
}

int torch_resolve(struct value_tree *tree, torch_storages *storages, struct span file)
{
    VEC_SORT(storages, compare_keys);
    /* A call's arguments come before it. */
    for (size_t i = 0; i < tree->nodes.count; i++) {
        struct value_node *node = tree->nodes.items[i];
        if (node->kind != VALUE_OBJECT)
            continue;
        const struct value_node *arguments = node->arguments, *first = value_item(arguments, 0);
        if (value_is(node, VALUE_OBJECT, PERSISTENT_ID) && value_is(first, VALUE_TEXT, "storage")) {
            TRY(resolve_storage(tree, node, storages, file.error));
        } else if (starts_with(node->text, "torch._tensor._rebuild_from_type") &&
                   value_text(first)) {
            TRY(resolve_call(tree, node, first->text, value_item(arguments, 2), file));
            attach(tree, node, "attributes", value_item(arguments, 3));
        } else {
            TRY(resolve_call(tree, node, node->text, arguments, file));
        }
        TRY(tree_check_room(tree, 0, file.error));
    }
    return 0;
}
