/* PaddlePaddle Fluid. A file is one variable: a LoDTensor or a SelectedRows, each of which ends in
 * a tensor. */
#include "sim/formats/format.h"
#include "sim/formats/messages.pb-c.h"

#define MAX_DESCRIPTION_BYTES 1024
#define TABLE_FOLDER "__lookup_table__"

static const struct {
    const char *name;
    int width;
} types[] = {{"BOOL", 1}, {"I16", 2}, {"I32", 4}, {"I64", 8}, {"F16", 2}, {"F32", 4}, {"F64", 8}};

static int read_format_version(struct span *bytes)
{
    uint64_t version;
    TRY(span_number(bytes, 4, &version));
    return version ? fail(bytes->error, "is not a PaddlePaddle variable") : 0;
}

static int read_description(struct span *bytes, Pb__TensorDescription **description)
{
    uint8_t message[MAX_DESCRIPTION_BYTES];
    uint64_t size;
    TRY(read_format_version(bytes));
    TRY(span_number(bytes, 4, &size));
    if (size && size <= sizeof message) {
        TRY(span_read(bytes, message, size));
        if ((*description = pb__tensor_description__unpack(NULL, size, message)))
            return 0;
    }
    return fail(bytes->error, "has a tensor description that does not parse");
}

/* Adds the tensor that ends the file. */
static int read_values(struct reader *reader, const char *name)
{
    struct span *bytes = &reader->bytes;
    Pb__TensorDescription *description;
    TRY(read_description(bytes, &description));
    size_t type = (uint32_t)description->data_type;
    bool known = type < COUNT_OF(types);
    struct part *tensor =
        part_add_tensor(&reader->contents->parts, name, known ? types[type].name : "OTHER");
    for (size_t i = 0; i < description->n_dimensions; i++)
        VEC_PUSH(&tensor->shape, description->dimensions[i]);
    pb__tensor_description__free_unpacked(description, NULL);
    if (!known)
        return fail_as(bytes->error, READ_UNCHECKED, "has an unknown data type, %zu", type);

    uint64_t count, size = bytes->end - bytes->at;
    VEC_PUSH(&tensor->pieces, {xstrdup(reader->path), bytes->at, size});
    if (count_elements(tensor->shape.items, tensor->shape.count, &count) == 0 &&
        count < UINT64_MAX / 8)
        TRY(span_take(bytes, count * types[type].width, NULL));
    return part_check_size(tensor, types[type].width, size, bytes->error);
}

/* The levels of detail (LoD) say where each sequence starts among the tensor's rows. */
static int read_tensor(struct reader *reader)
{
    const char *name = path_last_name(reader->path);
    uint64_t levels, size;
    TRY(read_format_version(&reader->bytes));
    TRY(span_number(&reader->bytes, 8, &levels));
    uint64_t start = reader->bytes.at;
    while (levels-- > 0) {
        TRY(span_number(&reader->bytes, 8, &size));
        TRY(span_take(&reader->bytes, size, NULL));
    }
    size = reader->bytes.at - start;
    TRY(read_values(reader, name));
    AUTO_FREE char *detail = xasprintf("%s@lod", name);
    if (size)
        part_add_bytes(&reader->contents->parts, detail, reader->path, start, size);
    return 0;
}

static int read_rows(struct reader *reader)
{
    uint64_t rows, height;
    TRY(read_format_version(&reader->bytes));
    TRY(span_number(&reader->bytes, 8, &rows));
    if (rows >= UINT64_MAX / 8)
        return fail(reader->bytes.error, "has an impossible number of rows");
    uint64_t ids_offset = reader->bytes.at;
    TRY(span_take(&reader->bytes, 8 * rows, NULL));
    TRY(span_number(&reader->bytes, 8, &height));

    const char *name = path_last_name(reader->path), *suffix = strrchr(name, '_');
    AUTO_FREE char *table = xstrndup(name, suffix ? (size_t)(suffix - name) : SIZE_MAX);
    TRY(read_values(reader, table));
    struct part *tensor = &reader->contents->parts.items[reader->contents->parts.count - 1];
    if (!tensor->shape.count || (uint64_t)tensor->shape.items[0] < rows)
        return fail(reader->bytes.error, "has more ids than rows");
    struct part_piece *piece = tensor->pieces.items;
    piece->size = rows ? piece->size / tensor->shape.items[0] * rows : 0;
    piece->has_ids = true;
    piece->ids_offset = ids_offset;
    tensor->shape.items[0] = (int64_t)rows; /* the rest are spare */
    tensor->is_table = true;
    /* Every part repeats the height of the whole table. */
    AUTO_FREE char *label = xasprintf("%s@height", table);
    if (!suffix || strcmp(suffix, "_0") == 0)
        part_add_integer(&reader->contents->parts, label, (int64_t)height);
    return 0;
}

static int read_variable(struct reader *reader)
{
    return (strstr(reader->path, TABLE_FOLDER "/") ? read_rows : read_tensor)(reader);
}

static bool recognise(struct folder *folder, const char *path)
{
    (void)folder;
    return (strstr(path, "__model__/") || strstr(path, TABLE_FOLDER "/")) &&
           strcmp(path_last_name(path), "_SUCCESS") != 0;
}

const struct file_format paddle_format = {"paddle", .rank = 20, .recognise = recognise,
                                          .read = read_variable};
REGISTER_FORMAT(paddle_format)
