/* ElasticDL. A file is one Model message. */
#include <stdio.h>

#include "sim/formats/format.h"
#include "sim/formats/messages.pb-c.h"
#include "sim/formats/protobuf.h"
#include "sim/formats/tensorflow/dtype.h"

#define MAX_TABLE_BYTES ((size_t)1 << 30)

enum { MODEL_VERSION = 1, MODEL_TABLE_INFO = 2, MODEL_DENSE = 3, MODEL_TABLE = 4 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { TABLE_VALUES = 1, TABLE_IDS = 2 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };

static int read_shape(struct proto_field *field, struct part *tensor)
{
    struct buffer bytes = {0};
    int result = proto_text(field, &bytes);
    Pb__Shape *shape =
        result < 0 ? NULL : pb__shape__unpack(NULL, bytes.size, (uint8_t *)bytes.data);
    buffer_free(&bytes);
    TRY(result);
    if (!shape)
        return fail(field->bytes.error, "has a shape for '%s' that does not parse", tensor->name);
    tensor->shape.count = 0;
    for (size_t i = 0; i < shape->n_dimensions; i++)
        VEC_PUSH(&tensor->shape, shape->dimensions[i]->size);
    pb__shape__free_unpacked(shape, NULL);
    return 0;
}

static int read_tensor(struct span message, struct part *tensor)
{
    struct tf_dtype dtype = tf_dtype(0);
    uint64_t size = 0;
    struct part_piece *piece = tensor->pieces.items;
    while (message.at < message.end) {
        struct proto_field field;
        TRY(proto_next(&message, &field));
        if (field.number == TENSOR_DTYPE)
            dtype = tf_dtype((int32_t)field.value);
        else if (field.number == TENSOR_SHAPE)
            TRY(read_shape(&field, tensor));
        else if (field.number == TENSOR_CONTENT)
            piece->size = size = field.bytes.end - (piece->offset = field.bytes.at);
    }
    snprintf(tensor->dtype, sizeof tensor->dtype, "%s", dtype.name);
    return part_check_size(tensor, dtype.width, size, message.error);
}

static int copy_rows(const struct part_piece *piece, struct span message, struct buffer *out)
{
    struct span values = span_at(message.source, piece->offset, piece->size, message.error);
    TRY(span_read_rest(&values, MAX_TABLE_BYTES, out));
    while (message.at < message.end) {
        struct proto_field field;
        TRY(proto_next(&message, &field));
        if (field.number == TABLE_IDS && !field.delimited)
            buffer_add(out, &field.value, sizeof field.value);
        while (field.number == TABLE_IDS && field.bytes.at < field.bytes.end) {
            TRY(span_varint(&field.bytes, &field.value));
            buffer_add(out, &field.value, sizeof field.value);
        }
    }
    return 0;
}

/* The rows, and then their ids, which are stored as varints. The context is the table's span. */
static int decode_rows(struct folder *folder, const struct part_piece *piece, struct buffer *out,
                       struct error *error)
{
    const struct span *table = piece->context;
    struct source source;
    TRY(source_open(&source, folder, piece->file, error));
    int result = copy_rows(piece, span_at(&source, table->at, table->end - table->at, error), out);
    source_close(&source);
    return result;
}

static int read_table(struct span message, struct part *tensor)
{
    struct part_piece *piece = tensor->pieces.items;
    piece->decode = decode_rows;
    piece->context = xmemdup(&message, sizeof message);
    uint64_t ids = 0;
    while (message.at < message.end) {
        struct proto_field field;
        TRY(proto_next(&message, &field));
        if (field.number == TABLE_VALUES)
            TRY(read_tensor(field.bytes, tensor));
        else if (field.number == TABLE_IDS)
            TRY(proto_count_integers(&field, &ids));
    }
    tensor->is_table = piece->has_ids = true;
    piece->ids_offset = piece->size;
    if (ids != (tensor->shape.count ? (uint64_t)tensor->shape.items[0] : 0))
        return fail(message.error, "does not have one id for each row of '%s'", tensor->name);
    return 0;
}

static int read_entry(struct reader *reader, struct proto_field *entry, struct buffer *name)
{
    struct proto_field key = {0}, value = {0}, field;
    while (entry->bytes.at < entry->bytes.end) {
        TRY(proto_next(&entry->bytes, &field));
        key = field.number == ENTRY_KEY ? field : key;
        value = field.number == ENTRY_VALUE ? field : value;
    }
    if (!key.delimited || !value.delimited)
        return fail(reader->bytes.error, "has a parameter without a name or a value");
    TRY(proto_text(&key, name));
    struct part *tensor = part_add_tensor(&reader->contents->parts, buffer_text(name), "OTHER");
    VEC_PUSH(&tensor->pieces, {xstrdup(reader->path)});
    tensor->version = reader->contents->stamp.step;
    return (entry->number == MODEL_TABLE ? read_table : read_tensor)(value.bytes, tensor);
}

static int read_model(struct reader *reader)
{
    size_t announced = 0, tables = 0;
    reader->contents->stamp.step = 0; /* proto3 leaves a 0 out */
    while (reader->bytes.at < reader->bytes.end) {
        struct proto_field field;
        TRY(proto_next(&reader->bytes, &field));
        if (field.number > MODEL_TABLE || field.delimited == (field.number == MODEL_VERSION))
            return fail(reader->bytes.error, "is not an ElasticDL model");
        announced += field.number == MODEL_TABLE_INFO;
        tables += field.number == MODEL_TABLE;
        if (field.number == MODEL_VERSION) {
            reader->contents->stamp.step = (int32_t)field.value;
        } else if (field.number != MODEL_TABLE_INFO) {
            struct buffer name = {0};
            int result = read_entry(reader, &field, &name);
            buffer_free(&name);
            TRY(result);
        }
    }
    if (tables < announced)
        return fail_as(reader->bytes.error, READ_TRUNCATED,
                       "is cut short: it has %zu of its %zu embedding tables", tables, announced);
    return 0;
}

const struct file_format elasticdl_format = {
    "elasticdl", .rank = 20, .pattern = "*variables-*-of-*.ckpt", .read = read_model};
REGISTER_FORMAT(elasticdl_format)
