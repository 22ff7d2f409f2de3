#include <endian.h>
#include <sys/param.h>

#include "runtime/checkpoint/shard_file.h"
#include "runtime/io/cursor.h"
#include "runtime/model/optimizer.h"

enum { BLOCK = 4096 };

/* One tensor of the file. */
struct entry {
    char *name;
    const char *dtype;
    json_t *shape;
    struct piece piece;
    size_t number; /* in the model's order */
};

struct writer {
    const struct store *store;
    unsigned items;
    json_t *root, *metadata;
    VEC(struct entry) entries;
    struct buffer key, header;
};

static void describe_save(struct writer *writer, const struct shard_label *label)
{
    json_t *metadata = writer->metadata;
    field_set_bits(metadata, "checksum", 0);
    field_set_format(metadata, &label->parent);
    field_set_count(metadata, "run", label->run);
    field_set_count(metadata, "sequence", label->sequence);
    field_set_count(metadata, "shard", label->shard);
    field_set_count(metadata, "shards", label->shards);
    AUTO(buffer_free) struct buffer list = {0};
    for (size_t bit = 0; bit < COUNT_OF(shard_item_names); bit++)
        if (writer->items >> bit & 1)
            buffer_printf(&list, "%s%s", list.size ? "," : "", shard_item_names[bit]);
    field_set(metadata, "state", json_string(buffer_text(&list)));
    if (writer->items & STATE_OPTIMIZER)
        field_set(metadata, "optimizer",
                  json_string(shard_optimizer_names[writer->store->train->optimizer]));
    field_set_progress(metadata, &writer->store->progress, writer->items);
}

static void add_entry(struct writer *writer, const char *name, const char *dtype, json_t *shape,
                      struct piece piece)
{
    VEC_PUSH(&writer->entries, {xstrdup(name), dtype, shape, piece, writer->entries.count});
}

static json_t *shape_of(const struct param *param, int64_t rows, int rank)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < rank; axis++)
        if (json_array_append_new(
                shape, json_integer(param->table && axis == 0 ? rows : param->shape[axis])) < 0)
            die("out of memory");
    return shape;
}

static void add_param(struct writer *writer, const struct param *param, const struct tensor *tensor)
{
    json_t *metadata = writer->metadata;
    struct buffer *key = &writer->key;
    size_t size = tensor->rows * tensor->width * sizeof(float);
    unsigned parts = param_parts(param, writer->items);
    if (parts & STATE_WEIGHTS)
        add_entry(writer, param->name, "F32", shape_of(param, tensor->rows, param->rank),
                  (struct piece){tensor->values, size});
    if (param->table) {
        if (parts & (STATE_TABLES | STATE_OPTIMIZER))
            add_entry(writer, shard_key(key, param->name, "ids"), "I64",
                      shape_of(param, tensor->rows, 1),
                      (struct piece){tensor->ids, tensor->rows * sizeof *tensor->ids});
        struct partition split =
            tensor->owner == EVERY_SHARD ? writer->store->partition : WHOLE_MODEL;
        field_set_count(metadata, shard_key(key, param->name, "id_limit"), param->shape[0]);
        field_set_count(metadata, shard_key(key, param->name, "id_modulus"), split.shards);
        field_set_count(metadata, shard_key(key, param->name, "id_remainder"), split.shard);
    }
    if (parts & STATE_VERSIONS)
        field_set_count(metadata, shard_key(key, param->name, "version"), tensor->version);
    if (!(parts & STATE_OPTIMIZER))
        return;
    field_set_count(metadata, shard_key(key, param->name, "optimizer_steps"),
                    tensor->optimizer_steps);
    for (int slot = 0; slot < tensor->slot_count; slot++) {
        const char *part = optimizer_slot_name(writer->store->train->optimizer, slot);
        add_entry(writer, shard_key(key, param->name, part), "F32",
                  shape_of(param, tensor->rows, param->rank),
                  (struct piece){tensor->slots[slot], size});
    }
}

/*
 * The format allows no padding between tensors. Those made of whole blocks go first, so that they
 * stay aligned for O_DIRECT; then ids, which need 8 bytes' alignment; then the rest.
 */
static int placement(const struct entry *entry)
{
    return entry->piece.size % BLOCK == 0 ? 0 : strcmp(entry->dtype, "I64") == 0 ? 1 : 2;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return COMPARE(placement(a), placement(b)) ?: COMPARE(a->number, b->number);
}

/* Gives each tensor its place in the file, and its piece. */
static int place_entries(struct writer *writer, struct piece *pieces, struct error *error)
{
    VEC_SORT(&writer->entries, compare_entries);
    json_int_t offset = 0;
    VEC_EACH (entry, &writer->entries) {
        if (json_object_get(writer->root, entry->name)) {
            error_format(error, "two tensors would be named %s; rename the parameter", entry->name);
            return LOAD_UNUSABLE;
        }
        json_int_t end = offset + (json_int_t)entry->piece.size;
        field_set(writer->root, entry->name,
                  json_pack("{s:s, s:O, s:[II]}", "dtype", entry->dtype, "shape", entry->shape,
                            "data_offsets", offset, end));
        *pieces++ = entry->piece;
        offset = end;
    }
    return 0;
}

/* Gives the header's checksum. Its size does not depend on the tensors' checksums. */
static uint64_t make_header(struct writer *writer, const uint64_t *checksums, size_t alignment)
{
    for (size_t i = 0; i < writer->entries.count; i++)
        field_set_bits(writer->metadata,
                       shard_key(&writer->key, writer->entries.items[i].name, "checksum"),
                       checksums[i]);
    struct buffer *header = &writer->header;
    header->size = 0;
    buffer_extend(header, SAFETENSORS_PREFIX);
    field_dump(writer->root, JSON_COMPACT, header);
    size_t padding = roundup(header->size, alignment) - header->size;
    memset(buffer_extend(header, padding), ' ', padding);
    size_t length = header->size - SAFETENSORS_PREFIX;
    uint64_t prefix = htole64(length);
    memcpy(header->data, &prefix, sizeof prefix);
    return seal_apply(header->data + SAFETENSORS_PREFIX, length, SHARD_OPENING);
}

/* `pieces` has the tensors from its second place on; the first is for the header. */
static int write_file(struct writer *writer, struct files *files, int handle, struct piece *pieces,
                      struct file_sum *sum)
{
    size_t count = writer->entries.count;
    AUTO_FREE uint64_t *checksums = xcalloc(count + 1, sizeof *checksums);
    struct transfer data = {0, pieces + 1, count, checksums};
    int64_t data_size = transfer_end(&data);
    bool small = data_size <= SMALL_SHARD;
    int result = 0;
    if (small) {
        transfer_make_checksums(&data);
    } else {
        /* The tensors are hashed while they are written, so the header is written last. */
        make_header(writer, checksums, BLOCK);
        data.offset = writer->header.size;
        result = files->write(files, handle, &data);
    }
    if (result == 0) {
        sum->checksum = make_header(writer, checksums, small ? sizeof(int64_t) : BLOCK);
        sum->size = writer->header.size + data_size;
        pieces[0] = (struct piece){writer->header.data, writer->header.size};
        result = files->write(files, handle, &(struct transfer){0, pieces, small ? count + 1 : 1});
    }
    return result;
}

int shard_write(struct files *files, int handle, const struct store *store, unsigned items,
                int only_param, const struct shard_label *label, struct file_sum *sum,
                struct error *error)
{
    struct writer writer = {store, items, json_object(), json_object()};
    field_set(writer.root, "__metadata__", writer.metadata);
    describe_save(&writer, label);
    for (int i = 0; i < (int)store->model->params.count; i++) {
        const struct param *param = &store->model->params.items[i];
        if (store->tensors[i].held && param_parts(param, items) &&
            (only_param == EVERY_PARAM || only_param == i))
            add_param(&writer, param, &store->tensors[i]);
    }
    AUTO_FREE struct piece *pieces = xcalloc(writer.entries.count + 1, sizeof *pieces);
    struct file_sum unwanted;
    int result = place_entries(&writer, pieces + 1, error);
    if (result == 0 &&
        (result = write_file(&writer, files, handle, pieces, sum ? sum : &unwanted)) < 0) {
        error_format(error, "cannot write: %s", strerror(-result));
        result = LOAD_IO_ERROR;
    }
    VEC_EACH (entry, &writer.entries) {
        free(entry->name);
        json_decref(entry->shape);
    }
    VEC_FREE(&writer.entries);
    json_decref(writer.root);
    buffer_free(&writer.key);
    buffer_free(&writer.header);
    return result;
}
