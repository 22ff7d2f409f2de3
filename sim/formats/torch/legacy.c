/* Files that are pickles from their first byte: plain ones, and those of torch.save before PyTorch
 * 1.6. The latter are five pickles, of a magic number, a version, the machine, the value and the
 * storages' keys. Then each storage follows, as a count and its elements. */
#include "sim/base/digest_map.h"
#include "sim/formats/elements.h"
#include "sim/formats/torch/pickle.h"

static uint64_t digest_key(const struct value_node *key)
{
    return digest_bytes(0, key->text, key->size < 256 ? key->size : 256);
}

static int read_storages(struct span *bytes, const struct value_node *keys,
                         const struct digest_map *widths, torch_storages *storages)
{
    if (keys->kind != VALUE_LIST)
        return fail(bytes->error, "has no list of its storages");
    VEC_EACH (key, &keys->items) {
        size_t *width =
            (*key)->kind == VALUE_TEXT ? digest_map_find(widths, digest_key(*key)) : NULL;
        uint64_t count;
        struct span elements;
        if (!width)
            return fail(bytes->error, "lists a storage that its pickle does not name");
        if (!*width)
            return fail_as(bytes->error, READ_UNCHECKED, "has a storage of an unknown type");
        TRY(span_number(bytes, 8, &count));
        if (count > UINT64_MAX / *width)
            return fail(bytes->error, "has a storage of an impossible size");
        TRY(span_take(bytes, count * *width, &elements));
        VEC_PUSH(storages, {(*key)->text,
                            {.offset = bytes->source->base + elements.at,
                             .size = elements.end - elements.at}});
    }
    return 0;
}

int torch_read_legacy(struct span *bytes, struct value_tree *tree, torch_storages *storages)
{
    TRY(pickle_read_tree(bytes, tree));
    if (!value_is(tree->root, VALUE_INTEGER, LEGACY_MAGIC))
        return fail(bytes->error, "does not start as a torch.save file does");
    for (int i = 0; i < 3; i++)
        TRY(pickle_read_tree(bytes, tree));
    struct value_node *value = tree->root;
    TRY(pickle_read_tree(bytes, tree));
    const struct value_node *keys = tree->root;
    tree->root = value;
    struct digest_map widths = {0};
    VEC_EACH (node, &tree->nodes) {
        const struct value_node *key = value_item((*node)->arguments, 2);
        if (value_is(*node, VALUE_OBJECT, PERSISTENT_ID) && value_text(key))
            digest_map_put(&widths, digest_key(key), torch_storage_width((*node)->arguments));
    }
    int result = read_storages(bytes, keys, &widths, storages);
    digest_map_free(&widths);
    return result;
}

/* joblib puts the bytes of arrays between the opcodes. */
static int excuse_joblib(const struct value_tree *tree, int result, struct error *error)
{
    VEC_EACH (node, &tree->nodes)
        if ((*node)->kind == VALUE_GLOBAL && strstr((*node)->text, "joblib.numpy_pickle"))
            return fail_as(error, READ_UNCHECKED, "is from joblib, which cannot be checked");
    return result;
}

static int list_pickle(struct reader *reader, struct value_tree *tree, struct span bytes,
                       const char *name)
{
    TRY(torch_resolve(tree, &(torch_storages){0}, bytes));
    reader_list_tree(reader, tree, name);
    return 0;
}

int pickle_read_parts(struct reader *reader, struct span *bytes, const char *name)
{
    struct value_tree tree = {0};
    int result = pickle_read_tree(bytes, &tree);
    if (result == 0)
        result = list_pickle(reader, &tree, *bytes, name);
    value_tree_free(&tree);
    return result;
}

static bool starts_as_pickle(const char *start)
{
    return *start == '\x80' ? start[1] >= 0 && start[1] <= 5 : *start && strchr("(}])c", *start);
}

/* pickle.dump may be called again and again on one open file, which so holds a list. */
static int read_pickles(struct reader *reader, struct value_tree *tree)
{
    static const char *const compressed[] = {
        "\x1f\x8b", "BZh", "\xfd\x37zX", "\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18", "x"};
    struct span *bytes = &reader->bytes;
    char start[5] = {0};
    TRY(source_peek(reader->folder, reader->path, start, sizeof start - 1));
    for (size_t i = 0; i < COUNT_OF(compressed); i++)
        if (starts_with(start, compressed[i]))
            return fail_as(bytes->error, READ_UNCHECKED, "is compressed, so it was not checked");
    struct value_node *all = tree_add(tree, VALUE_LIST);
    while (bytes->at < bytes->end) {
        int result = pickle_read_tree(bytes, tree);
        if (result == READ_CORRUPT && all->items.count)
            return fail_as(bytes->error, READ_UNCHECKED, "has other data after its pickle");
        if (result < 0)
            return excuse_joblib(tree, result, bytes->error);
        VEC_PUSH(&all->items, tree->root);
    }
    tree->root = all->items.count > 1 ? all : tree->root;
    return list_pickle(reader, tree, *bytes, "");
}

static int read_plain(struct reader *reader)
{
    struct value_tree tree = {0};
    int result = read_pickles(reader, &tree);
    value_tree_free(&tree);
    return result;
}

static bool recognise(struct folder *folder, const char *path)
{
    char start[2] = {0};
    return source_peek(folder, path, start, sizeof start) == 0 && starts_as_pickle(start);
}

const struct file_format pickle_format = {
    "pickle",           .rank = 50,     .pattern = "*.@(pkl|pickle)", .recognise = recognise,
    .read = read_plain, .guesses = true};
REGISTER_FORMAT(pickle_format)
