#include "sim/formats/orbax/orbax.h"

#include "sim/formats/orbax/zarr.h"

#define STRINGS_FILE "_strings.json"
#define SHARDING_FILE "_sharding"
#define ARRAYS_FOLDER "array_metadatas"

struct orbax_item {
    struct reader *reader;
    char *path; /* of its folder: empty, or ending in a slash */
    struct key_store store;
    bool is_zarr3, all_stored;
    bool has_jax_arrays, has_write_shapes;
    bool tried_strings;
    json_t *strings;
};

static char *path_beside(const char *path, const char *name)
{
    return xasprintf("%.*s%s", (int)(path_last_name(path) - path), path, name);
}

static bool has_beside(const struct folder *folder, const char *path, const char *name)
{
    char *other = path_beside(path, name);
    bool present = folder_has(folder, other);
    free(other);
    return present;
}

/* Gives NULL, and adds a failure, unless the item's file of that name holds a JSON object. */
static json_t *load_object(struct orbax_item *item, const char *name)
{
    char *path = xasprintf("%s%s", item->path, name);
    struct error error;
    json_t *object = NULL;
    int result = source_load_json(item->store.folder, path, &object, &error);
    if (result == 0 && !json_is_object(object)) {
        result = fail(&error, "does not hold a JSON object");
        json_decref(object);
        object = NULL;
    }
    failure_add(item->store.failures, result, path, NO_SHARD, &error);
    free(path);
    return object;
}

static int verify_chunks(struct orbax_item *item, const struct zarr_array *array, const char *name)
{
    VEC_EACH (chunk, &array->chunks) {
        struct error error;
        if (!chunk->value.file)
            continue;
        item->reader->contents->size += chunk->value.size;
        int result = zarr_stream_chunk(item->store.folder, array, chunk, NULL, NULL, &error);
        if (result < 0) {
            error_format(&error, "%s, in a chunk of '%s'", error.text, name);
            return failure_add(item->store.failures, result, chunk->value.file, NO_SHARD, &error);
        }
    }
    return 0;
}

/* One lost file of a large save would otherwise be reported for each of its arrays. */
static void drop_repeated_failure(failure_list *failures)
{
    struct read_failure *last = &failures->items[failures->count - 1];
    for (struct read_failure *earlier = failures->items; earlier < last; earlier++) {
        if (strcmp(earlier->file, last->file) == 0 && earlier->result == last->result) {
            free(last->file);
            free(last->detail);
            failures->count--;
            return;
        }
    }
}

static void add_array(struct orbax_item *item, const char *name, const char *key)
{
    struct zarr_array array;
    struct contents *contents = item->reader->contents;
    if (zarr_open(&item->store, key, item->is_zarr3, item->all_stored, &array) == 0 &&
        verify_chunks(item, &array, name) == 0)
        zarr_add_part(&contents->parts, name, item->reader->path, &array);
    else
        drop_repeated_failure(item->store.failures);
    if (!item->store.is_ocdbt)
        VEC_PUSH(&contents->claimed,
                 xasprintf("%s%s/%s", item->path, key, item->is_zarr3 ? "zarr.json" : ".zarray"));
    zarr_free(&array);
}

static void add_string(struct orbax_item *item, const char *name, const char *key)
{
    if (!item->tried_strings)
        item->strings = load_object(item, STRINGS_FILE);
    item->tried_strings = true;
    const json_t *text = json_object_get(item->strings, key);
    if (json_is_string(text)) {
        part_add_text(&item->reader->contents->parts, name, json_string_value(text),
                      json_string_length(text));
    } else if (item->strings) {
        struct error error;
        char *path = xasprintf("%s" STRINGS_FILE, item->path);
        failure_add(item->store.failures, fail(&error, "lacks '%s'", name), path, NO_SHARD, &error);
        free(path);
    }
}

/* The keys that lead to a leaf. TensorStore's name for it has dots between them. */
static char *join_keys(const json_t *keys, const char *between)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_object_get(json_array_get(keys, i), "key"));
        if (!key) {
            buffer_free(&joined);
            return NULL;
        }
        buffer_printf(&joined, "%s%s", i ? between : "", key);
    }
    return json_is_array(keys) ? buffer_take(&joined) : NULL;
}

static int add_leaf(struct orbax_item *item, const json_t *leaf)
{
    const json_t *keys = json_object_get(leaf, "key_metadata");
    const json_t *value = json_object_get(leaf, "value_metadata");
    const char *type = json_string_value(json_object_get(value, "value_type"));
    char *name = join_keys(keys, "/"), *key = join_keys(keys, ".");
    struct error error, *own = item->reader->bytes.error;
    int result = 0;
    if (!name || !type) {
        result = fail(own, "describes a leaf of the tree without its keys or its type");
    } else if (json_is_true(json_object_get(value, "skip_deserialize"))) {
        /* None and empty containers store nothing. Old versions kept small values in one file. */
        if (has_beside(item->store.folder, item->reader->path, "checkpoint") &&
            (!strcmp(type, "scalar") || !strcmp(type, "string") || strcasestr(type, "array")))
            result = fail_as(own, READ_UNCHECKED,
                             "leaves '%s' to a msgpack file, which is not read", name);
    } else if (strcmp(type, "string") == 0) {
        add_string(item, name, key);
    } else if (!strcmp(type, "scalar") || !strcmp(type, "np.ndarray") ||
               !strcmp(type, "jax.Array")) {
        item->has_jax_arrays |= strcmp(type, "jax.Array") == 0;
        item->has_write_shapes |= json_is_array(json_object_get(value, "write_shape"));
        add_array(item, name, key);
    } else {
        failure_add(item->store.failures,
                    fail_as(&error, READ_UNCHECKED, "has '%s' of the unknown type %s", name, type),
                    item->reader->path, NO_SHARD, &error);
        drop_repeated_failure(item->store.failures);
    }
    free(name);
    free(key);
    return result;
}

/* These say how arrays lay on devices. A restore reads them, but they are no part of the values. */
static void check_placement(struct orbax_item *item)
{
    if (item->has_jax_arrays)
        json_decref(load_object(item, SHARDING_FILE));
    char *path = xasprintf("%s" ARRAYS_FOLDER, item->path);
    strings names = {0};
    struct error ignored; /* reading the first process's file reports it */
    folder_list(item->store.folder, path, &names, &ignored);
    if (item->has_write_shapes && !names.count)
        VEC_PUSH(&names, xstrdup("process_0"));
    VEC_EACH (name, &names) {
        char *inner = path_join(ARRAYS_FOLDER, *name);
        if (starts_with(*name, "process_"))
            json_decref(load_object(item, inner));
        free(inner);
    }
    strings_free(&names);
    free(path);
}

static struct orbax_item open_item(struct reader *reader)
{
    char *path = path_beside(reader->path, "");
    return (struct orbax_item){
        reader, path, {reader->folder, path, .failures = &reader->contents->failures}};
}

/* These files were read, or are left from merging the processes' databases. Their names and bytes
 * differ between saves of equal values, so they must not be taken for parts. */
static void claim_files(struct orbax_item *item)
{
    strings names = {0}, *claimed = &item->reader->contents->claimed;
    struct error ignored; /* the files then remain as bytes */
    folder_list(item->store.folder, *item->path ? item->path : ".", &names, &ignored);
    VEC_EACH (name, &names) {
        strings paths = {0};
        char *path = xasprintf("%s%s", item->path, *name);
        if (!strcmp(*name, "d") || !strcmp(*name, ARRAYS_FOLDER) ||
            starts_with(*name, "ocdbt.process_"))
            folder_gather(item->store.folder, path, &paths, NULL);
        else if (!strcmp(*name, ORBAX_MANIFEST) || !strcmp(*name, SHARDING_FILE) ||
                 !strcmp(*name, STRINGS_FILE))
            VEC_PUSH(claimed, xstrdup(path));
        VEC_EACH (inner, &paths)
            VEC_PUSH(claimed, *inner);
        VEC_FREE(&paths);
        free(path);
    }
    strings_free(&names);
}

static void close_item(struct orbax_item *item)
{
    claim_files(item);
    store_free(&item->store);
    json_decref(item->strings);
    free(item->path);
}

static bool stores_arrays(json_t *leaves)
{
    const char *key;
    json_t *leaf;
    json_object_foreach (leaves, key, leaf) {
        const json_t *value = json_object_get(leaf, "value_metadata");
        const char *type = json_string_value(json_object_get(value, "value_type"));
        if (type && strcmp(type, "string") != 0 &&
            !json_is_true(json_object_get(value, "skip_deserialize")))
            return true;
    }
    return false;
}

static int read_tree(struct orbax_item *item, const json_t *tree)
{
    struct reader *reader = item->reader;
    json_t *leaves = json_object_get(tree, "tree_metadata"), *leaf;
    if (!json_is_object(leaves))
        return fail(reader->bytes.error, "does not describe a tree");
    item->is_zarr3 = json_is_true(json_object_get(tree, "use_zarr3"));
    item->all_stored = json_is_true(json_object_get(tree, "store_array_data_equal_to_fill_value"));
    item->store.is_ocdbt = json_is_true(json_object_get(tree, "use_ocdbt")) ||
                           has_beside(reader->folder, reader->path, ORBAX_MANIFEST) ||
                           has_beside(reader->folder, reader->path, "ocdbt.process_0");
    if (item->store.is_ocdbt && stores_arrays(leaves) && ocdbt_list(&item->store) < 0)
        return 0; /* the failure is that of another file */
    const char *key;
    json_object_foreach (leaves, key, leaf)
        TRY(add_leaf(item, leaf));
    check_placement(item);
    return 0;
}

static int read_item(struct reader *reader)
{
    json_t *tree;
    TRY(source_load_json(reader->folder, reader->path, &tree, reader->bytes.error));
    struct orbax_item item = open_item(reader);
    int result = read_tree(&item, tree);
    close_item(&item);
    json_decref(tree);
    return result;
}

static int read_database(struct reader *reader)
{
    struct orbax_item item = open_item(reader);
    item.store.is_ocdbt = true;
    bool listed = ocdbt_list(&item.store) == 0;
    VEC_EACH (entry, &item.store.entries) {
        item.is_zarr3 = ends_with(entry->key, "/zarr.json");
        if (!listed || (!item.is_zarr3 && !ends_with(entry->key, "/.zarray")))
            continue;
        char *name = xstrndup(entry->key, path_last_name(entry->key) - entry->key - 1);
        add_array(&item, name, name);
        free(name);
    }
    close_item(&item);
    return 0;
}

const struct file_format orbax_format = {
    .name = "orbax", .rank = 5, .pattern = "?(*/)" ORBAX_TREE, .read = read_item};
REGISTER_FORMAT(orbax_format)

const struct file_format ocdbt_format = {
    .name = "ocdbt", .rank = 6, .pattern = "?(*/)" ORBAX_MANIFEST, .read = read_database};
REGISTER_FORMAT(ocdbt_format)
