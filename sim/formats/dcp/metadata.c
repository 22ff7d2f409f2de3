/* The pickle has no checksum, so everything that it says twice is compared. */
#include "sim/formats/dcp/metadata.h"

#include <stdio.h>

#include "sim/formats/slices.h"
#include "sim/formats/torch/pickle.h"

#define METADATA_CLASS(name) "torch.distributed.checkpoint.metadata." name
#define STORAGE_CLASS "torch.distributed.checkpoint.filesystem._StorageInfo"
/* A pickle can refer to one long text any number of times. */
#define MAX_NAME_BYTES 1024
#define MIN_BYTES_PER_CHUNK 16

/* An entry of `storage_data` or of `planner_data`. */
struct keyed_node {
    const char *key;
    dimensions start;
    const struct value_node *node;
};
typedef VEC(struct keyed_node) keyed_nodes;

struct metadata_reader {
    struct dcp_metadata *metadata;
    keyed_nodes storage, paths; /* sorted */
    uint64_t chunks_left;
    struct error *error;
};

static int compare_keyed(const void *left, const void *right)
{
    const struct keyed_node *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : dimensions_compare(&a->start, &b->start);
}

static const struct value_node *find_keyed(const keyed_nodes *list, const char *key,
                                           dimensions start)
{
    struct keyed_node wanted = {key, start};
    const struct keyed_node *found =
        list->count ? bsearch(&wanted, list->items, list->count, sizeof wanted, compare_keyed)
                    : NULL;
    return found ? found->node : NULL;
}

static bool is_kind(const struct value_node *node, enum value_kind kind)
{
    return node && node->kind == kind;
}

static bool is_absent(const struct value_node *node)
{
    return !node || node->kind == VALUE_NULL;
}

static const char *name_in(const struct value_node *node)
{
    bool fits = is_kind(node, VALUE_TEXT) && node->size <= MAX_NAME_BYTES;
    return fits && strlen(node->text) == node->size ? node->text : NULL;
}

static int index_storage(struct metadata_reader *reading, const struct value_node *map)
{
    if (!is_kind(map, VALUE_MAP))
        return fail(reading->error, "does not say where its values are stored");
    for (size_t i = 0; i + 1 < map->items.count; i += 2) {
        const struct value_node *index = map->items.items[i], *start = value_field(index, "offset");
        struct keyed_node *record = VEC_ADD(&reading->storage);
        record->key = name_in(value_field(index, "fqn"));
        record->node = map->items.items[i + 1];
        if (!value_is(index, VALUE_OBJECT, METADATA_CLASS("MetadataIndex")) || !record->key ||
            (!is_absent(start) && !value_dimensions(start, &record->start)))
            return fail(reading->error, "has an entry in its storage_data that makes no sense");
    }
    VEC_SORT(&reading->storage, compare_keyed);
    return 0;
}

/* The default planner keeps the keys that it joined. Others may keep anything. */
static void index_paths(struct metadata_reader *reading, const struct value_node *map)
{
    for (size_t i = 0; is_kind(map, VALUE_MAP) && i + 1 < map->items.count; i += 2)
        if (name_in(map->items.items[i]) && is_kind(map->items.items[i + 1], VALUE_LIST))
            VEC_PUSH(&reading->paths, {map->items.items[i]->text, .node = map->items.items[i + 1]});
    VEC_SORT(&reading->paths, compare_keyed);
}

static int name_entry(struct metadata_reader *reading, struct dcp_entry *entry)
{
    const struct value_node *path = find_keyed(&reading->paths, entry->key, (dimensions){0});
    struct buffer joined = {0};
    entry->name = xstrdup(entry->key);
    size_t length = strlen(entry->key);
    for (size_t i = 0; value_item(path, i) && joined.size <= length; i++) {
        const char *key = name_in(value_item(path, i));
        int64_t index = 0;
        if (i && joined.size < length)
            entry->name[joined.size] = '/';
        buffer_printf(&joined, "%s%s", i ? "." : "", key ? key : "");
        if (value_integer(value_item(path, i), &index))
            buffer_printf(&joined, "%lld", (long long)index);
    }
    bool agrees = !path || strcmp(buffer_text(&joined), entry->key) == 0;
    buffer_free(&joined);
    return agrees ? 0
                  : fail(reading->error, "gives '%s' another name in its planner_data", entry->key);
}

static int read_transforms(const struct value_node *list, struct dcp_item *item,
                           struct error *error)
{
    if (is_absent(list) || (list->kind == VALUE_LIST && !list->items.count))
        return 0;
    const char *first = name_in(value_item(list, 0));
    item->zstd =
        first && (strcmp(first, "stream.zstd/1") == 0 || starts_with(first, "stream.zstd/1."));
    if (!item->zstd || value_item(list, 1))
        return fail_as(error, READ_UNCHECKED, "stores '%s' through a transform other than zstd",
                       item->entry->key);
    return 0;
}

static int locate_item(struct metadata_reader *reading, struct dcp_item *item)
{
    const char *key = item->entry->key;
    const struct value_node *stored = find_keyed(&reading->storage, key, item->start);
    if (!stored)
        return fail(reading->error, "lists a chunk of '%s' without saying where it is stored", key);
    if (!value_is(stored, VALUE_OBJECT, STORAGE_CLASS))
        return fail_as(reading->error, READ_UNCHECKED,
                       "was not written by PyTorch's FileSystemWriter, so it was not checked");
    const char *file = name_in(value_field(stored, "relative_path"));
    int64_t offset, size;
    if (!file || !*file || path_escapes(file) ||
        !value_integer(value_field(stored, "offset"), &offset) ||
        !value_integer(value_field(stored, "length"), &size) || offset < 0 || size <= 0)
        return fail(reading->error, "gives '%s' an impossible place", key);
    item->file = xstrdup(file);
    item->offset = offset;
    item->size = size;
    return read_transforms(value_field(stored, "transform_descriptors"), item, reading->error);
}

static void free_item(struct dcp_item *item)
{
    free(item->file);
    VEC_FREE(&item->start);
    VEC_FREE(&item->extent);
}

static int read_chunk(struct metadata_reader *reading, const struct dcp_entry *entry,
                      const struct value_node *chunk)
{
    struct dcp_item *item = VEC_ADD(&reading->metadata->items);
    uint64_t count;
    item->entry = entry;
    if (!reading->chunks_left--)
        return fail(reading->error, "lists more chunks than it has room for");
    if (!value_is(chunk, VALUE_OBJECT, METADATA_CLASS("ChunkStorageMetadata")) ||
        !value_dimensions(value_field(chunk, "offsets"), &item->start) ||
        !value_dimensions(value_field(chunk, "sizes"), &item->extent) ||
        count_elements(item->extent.items, item->extent.count, &count) < 0 ||
        (count && !slice_fits(&item->start, &item->extent, &entry->shape)))
        return fail(reading->error, "lists a chunk of '%s' that does not fit it", entry->key);
    if (count) {
        TRY(locate_item(reading, item));
        /* With SerializationFormat.SAFETENSORS the length is that of the bare elements. */
        if (!item->zstd && item->size == count * dtype_width(entry->dtype))
            return fail_as(reading->error, READ_UNCHECKED,
                           "describes data in the safetensors format, which was not checked");
        return 0;
    }
    /* Ranks left without rows write empty chunks, which share a place and are never loaded. */
    free_item(item);
    reading->metadata->items.count--;
    return 0;
}

static int read_entry(struct metadata_reader *reading, struct dcp_entry *entry,
                      const struct value_node *node)
{
    TRY(name_entry(reading, entry));
    if (value_is(node, VALUE_OBJECT, METADATA_CLASS("BytesStorageMetadata"))) {
        struct dcp_item *item = VEC_ADD(&reading->metadata->items);
        item->entry = entry;
        return locate_item(reading, item);
    }
    const struct value_node *properties = value_field(node, "properties");
    const struct value_node *chunks = value_field(node, "chunks");
    const struct value_node *dtype = value_field(properties, "dtype"); /* in older versions */
    if (!dtype && properties)
        dtype = value_item(properties->state, 0);
    if (!value_is(node, VALUE_OBJECT, METADATA_CLASS("TensorStorageMetadata")) ||
        !is_kind(dtype, VALUE_GLOBAL) || !is_kind(chunks, VALUE_LIST) ||
        !value_dimensions(value_field(node, "size"), &entry->shape))
        return fail(reading->error, "has an entry for '%s' that makes no sense", entry->key);
    entry->is_tensor = true;
    const char *known = torch_dtype(dtype);
    snprintf(entry->dtype, sizeof entry->dtype, "%s", known ? known : "");
    VEC_EACH (chunk, &chunks->items)
        TRY(read_chunk(reading, entry, *chunk));
    return 0;
}

static int read_root(struct metadata_reader *reading, const struct value_node *root)
{
    const struct value_node *map = value_field(root, "state_dict_metadata");
    const char *version = name_in(value_field(root, "version"));
    if (version && !starts_with(version, "1."))
        return fail_as(reading->error, READ_UNCHECKED, "is of version %s, and only 1 is known",
                       version);
    /* Megatron-LM has a class of its own. */
    if (!is_kind(root, VALUE_OBJECT) || !ends_with(root->text, "Metadata") ||
        !is_kind(map, VALUE_MAP))
        return fail(reading->error, "is not the metadata of torch.distributed.checkpoint");
    TRY(index_storage(reading, value_field(root, "storage_data")));
    index_paths(reading, value_field(root, "planner_data"));
    /* Items point at their entries, so all of those are made first. */
    for (size_t i = 0; i + 1 < map->items.count; i += 2) {
        if (!name_in(map->items.items[i]))
            return fail(reading->error, "gives a value an impossible name");
        VEC_PUSH(&reading->metadata->entries, {xstrdup(map->items.items[i]->text)});
    }
    for (size_t i = 0; i < reading->metadata->entries.count; i++)
        TRY(read_entry(reading, &reading->metadata->entries.items[i], map->items.items[2 * i + 1]));
    return 0;
}

int dcp_metadata_read(struct span bytes, struct dcp_metadata *metadata)
{
    struct value_tree tree = {0};
    struct metadata_reader reading = {
        metadata, .chunks_left = bytes.source->size / MIN_BYTES_PER_CHUNK, .error = bytes.error};
    int result = pickle_read_tree(&bytes, &tree);
    if (result == 0)
        result = read_root(&reading, tree.root);
    VEC_EACH (record, &reading.storage)
        VEC_FREE(&record->start);
    VEC_FREE(&reading.storage);
    VEC_FREE(&reading.paths);
    value_tree_free(&tree);
    return result;
}

void dcp_metadata_free(struct dcp_metadata *metadata)
{
    VEC_EACH (item, &metadata->items)
        free_item(item);
    VEC_EACH (entry, &metadata->entries) {
        free(entry->key);
        free(entry->name);
        VEC_FREE(&entry->shape);
    }
    VEC_FREE(&metadata->items);
    VEC_FREE(&metadata->entries);
}
