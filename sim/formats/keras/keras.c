#include "sim/formats/keras/keras.h"

#include <fnmatch.h>

#include "sim/formats/keras/hdf5.h"
#include "sim/formats/torch/zip.h"
#include "sim/formats/tree.h"

#define WEIGHTS_MEMBER "model.weights.h5"
#define CONFIG_MEMBER "config.json"
#define MAX_CONFIG_BYTES (64 << 20)
#define ITERATIONS "optimizer/vars/0"
#define SHARD_ENDING "_00000.weights.h5"

const struct file_format *keras_format_named(const char *path)
{
    if (ends_with(path, ".keras"))
        return &keras_model_format;
    if (ends_with(path, ".weights.h5") || ends_with(path, ".weights.h5.bkp"))
        return &keras_weights_format;
    return ends_with(path, ".weights.json") ? &keras_index_format : NULL;
}

char *keras_index_of_shard(const char *path)
{
    if (fnmatch("*_[0-9][0-9][0-9][0-9][0-9].weights.h5", path, 0) != 0)
        return NULL;
    return xasprintf("%.*s.weights.json", (int)(strlen(path) - strlen(SHARD_ENDING)), path);
}

static int read_datasets(struct reader *reader, struct span bytes)
{
    struct contents *contents = reader->contents;
    size_t first = contents->parts.count;
    TRY(hdf5_read(reader, bytes));
    for (size_t i = first; i < contents->parts.count; i++) {
        const struct part *part = &contents->parts.items[i];
        const struct part_piece *piece = part->pieces.items;
        if (strcmp(part->name, ITERATIONS) != 0 || part->kind != PART_TENSOR || part->shape.count ||
            !strchr("IU", part->dtype[0]) || piece->size > 8)
            continue;
        uint64_t step;
        struct span value = span_at(bytes.source, piece->offset, piece->size, bytes.error);
        TRY(span_number(&value, piece->size, &step));
        contents->stamp.step = step <= INT64_MAX ? (int64_t)step : NO_VERSION;
    }
    return 0;
}

static int read_weights(struct reader *reader)
{
    const part_list *parts = &reader->contents->parts;
    size_t at = parts->count;
    TRY(read_datasets(reader, reader->bytes));
    while (at < parts->count && parts->items[at].kind != PART_TENSOR)
        at++;
    /* The first shard is empty if the first variable is too large for it. */
    if (at == parts->count && !ends_with(reader->path, SHARD_ENDING))
        return fail(reader->bytes.error, "holds no weights");
    return 0;
}

static int read_weights_member(struct reader *reader, const struct zip_member *member)
{
    struct span bytes = reader->bytes;
    if (!member->deflated && strcmp(member->name, WEIGHTS_MEMBER) == 0)
        return read_datasets(reader,
                             span_at(bytes.source, member->data_at, member->size, bytes.error));
    /* The zip's checksums still vouch for the file. */
    error_format(bytes.error,
                 "holds its weights compressed or not as HDF5, so they are not listed");
    failure_add(&reader->contents->unlisted, READ_UNCHECKED, reader->path, NO_SHARD, bytes.error);
    return 0;
}

/* An id is an address in the process that saved, and a name may count the layers that it had made.
 */
static void drop_labels(struct value_node *map)
{
    struct value_node **items = map->items.items;
    size_t kept = 0;
    for (size_t i = 0; i + 1 < map->items.count; i += 2) {
        if (value_is(items[i], VALUE_TEXT, "shared_object_id") ||
            value_is(items[i], VALUE_TEXT, "name"))
            continue;
        items[kept++] = items[i];
        items[kept++] = items[i + 1];
    }
    map->items.count = kept;
}

/* A learning-rate schedule, the optimizer's settings and which layers are frozen are only here. */
static void list_config(struct reader *reader, const struct zip_member *member)
{
    struct error ignored; /* it is then compared by its bytes */
    struct buffer text = {0};
    struct value_tree tree = {0};
    part_list *parts = &reader->contents->parts;
    int result = zip_read_start(reader->bytes.source, member, MAX_CONFIG_BYTES, &text, &ignored);
    struct source source = source_of_bytes(buffer_text(&text), text.size);
    struct span bytes = span_at(&source, 0, source.size, &ignored);
    if (result == 0)
        result = json_read_tree(bytes, &tree);
    VEC_EACH (node, &tree.nodes)
        if (result == 0 && (*node)->kind == VALUE_MAP)
            drop_labels(*node);
    if (result < 0 || tree_list_parts(&tree, CONFIG_MEMBER, reader->path, bytes, parts) < 0)
        zip_add_bytes(parts, CONFIG_MEMBER, reader->path, member, 0);
    value_tree_free(&tree);
    buffer_free(&text);
}

static int read_members(struct reader *reader, zip_members *members)
{
    struct source *source = reader->bytes.source;
    struct error *error = reader->bytes.error;
    const struct zip_member *weights = NULL, *config = NULL;
    TRY(zip_list(source, members, error));
    source_stream(source);
    for (size_t i = 0; i < members->count; i++) {
        struct zip_member *member = &members->items[i];
        uint32_t crc;
        TRY(zip_locate(source, member, i + 1 < members->count ? member[1].header_at : source->size,
                       error));
        TRY(zip_read(source, member, &crc, NULL, error));
        if (crc != member->crc)
            return fail(error, "fails the checksum of %s", member->name);
        if (strcmp(member->name, CONFIG_MEMBER) == 0)
            config = member;
        else if (starts_with(member->name, "model.weights."))
            weights = member;
        /* The metadata is the version of Keras and the time of the save. */
        else if (strcmp(member->name, "metadata.json") != 0 && !ends_with(member->name, "/"))
            zip_add_bytes(&reader->contents->parts, member->name, reader->path, member, 0);
    }
    if (!config || !weights)
        return fail(error, "lacks %s", config ? WEIGHTS_MEMBER : CONFIG_MEMBER);
    TRY(read_weights_member(reader, weights));
    list_config(reader, config);
    return 0;
}

static int read_model(struct reader *reader)
{
    char start[sizeof HDF5_SIGNATURE] = "";
    struct span bytes = reader->bytes;
    /* Before Keras 2.13 a model of this name was plain HDF5. */
    if (span_read(&bytes, start, sizeof start - 1) == 0 && strcmp(start, HDF5_SIGNATURE) == 0) {
        reader->contents->unchecksummed = true;
        return read_weights(reader);
    }
    zip_members members = {0};
    int result = read_members(reader, &members);
    zip_members_free(&members);
    return result;
}

/* The index maps each group of variables to the file or files that hold some of it. */
static bool add_shard_names(const json_t *files, strings *names)
{
    size_t count = json_is_array(files) ? json_array_size(files) : 1;
    for (size_t i = 0; i < count; i++) {
        const char *name =
            json_string_value(json_is_array(files) ? json_array_get(files, i) : files);
        if (!name)
            return false;
        VEC_PUSH(names, xstrdup(name));
    }
    return true;
}

static int read_shards(struct reader *reader, const strings *names)
{
    struct contents *contents = reader->contents;
    int64_t step = NO_VERSION;
    int folder_length = (int)(path_last_name(reader->path) - reader->path);
    VEC_EACH (name, names) {
        char *path = xasprintf("%.*s%s", folder_length, reader->path, *name);
        format_read(&keras_weights_format,
                    (struct reader){.folder = reader->folder, .path = path, .contents = contents});
        step = step == NO_VERSION ? contents->stamp.step : step;
        VEC_PUSH(&contents->claimed, path);
    }
    contents->stamp = (struct save_stamp){.step = step, .shards = (int)names->count};
    return 0;
}

static int read_index(struct reader *reader)
{
    json_t *index, *files;
    const char *group;
    TRY(source_load_json(reader->folder, reader->path, &index, reader->bytes.error));
    json_t *map = json_object_get(index, "weight_map");
    strings names = {0};
    bool valid = json_object_size(map);
    json_object_foreach (map, group, files)
        valid &= add_shard_names(files, &names);
    names_sort_unique(&names);
    int result = valid && names.count
                     ? read_shards(reader, &names)
                     : fail(reader->bytes.error, "has no weight_map that names the shards");
    strings_free(&names);
    json_decref(index);
    return result;
}

const struct file_format keras_model_format = {
    .name = "keras", .rank = 5, .pattern = "*.keras", .read = read_model, .has_checksums = true};
REGISTER_FORMAT(keras_model_format)

const struct file_format keras_weights_format = {
    .name = "keras-weights", .rank = 5, .pattern = "*.weights.h5?(.bkp)", .read = read_weights};
REGISTER_FORMAT(keras_weights_format)

const struct file_format keras_index_format = {
    .name = "keras-index", .rank = 4, .pattern = "*.weights.json", .read = read_index};
REGISTER_FORMAT(keras_index_format)
