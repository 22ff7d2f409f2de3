/* An .npy file is a header and one array. An .npz file is a zip of them. */
#include <inttypes.h>

#include "sim/formats/format.h"
#include "sim/formats/python/numpy.h"
#include "sim/formats/torch/pickle.h"
#include "sim/formats/torch/zip.h"

#define MAGIC "\x93NUMPY"
#define MAX_HEADER_BYTES 65536

/* The header is a dictionary as Python prints it. */
static const char *header_field(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), " ") : "";
}

static bool parse_shape(const char *at, dimensions *shape)
{
    if (*at++ != '(')
        return false;
    for (int64_t size; shape->count <= MAX_DIMENSIONS && (size = take_number(&at)) >= 0;) {
        VEC_PUSH(shape, size);
        at += strspn(at, "L, ");
    }
    return *at == ')';
}

static int read_header(struct span *bytes, struct buffer *header)
{
    char start[8];
    uint64_t size;
    struct span text;
    TRY(span_read(bytes, start, sizeof start));
    if (memcmp(start, MAGIC, strlen(MAGIC)) != 0)
        return fail(bytes->error, "does not start as a numpy array does");
    if (start[6] < 1 || start[6] > 3)
        return fail_as(bytes->error, READ_UNCHECKED, "is of an unknown version of numpy's format");
    TRY(span_number(bytes, start[6] == 1 ? 2 : 4, &size));
    TRY(span_take(bytes, size, &text));
    return span_read_rest(&text, MAX_HEADER_BYTES, header);
}

/* Where one array lies: in the reader's file, or compressed in a member of it. */
struct stored_array {
    struct reader *reader;
    const char *name;
    struct span bytes;
    const struct zip_member *deflated;
};

static void add_piece(const struct stored_array *array, struct part *part, uint64_t at,
                      uint64_t size)
{
    struct part_piece *piece = VEC_ADD(&part->pieces);
    *piece = (struct part_piece){.offset = array->bytes.source->base + at, .size = size};
    if (array->deflated)
        *piece = zip_piece(array->deflated, 0, at);
    piece->file = xstrdup(array->reader->path);
}

/* The bytes of one element of a type that is not a number, as in "<U12"; 0 if it does not say. */
static uint64_t other_width(const char *code)
{
    const char *digits = code + 1;
    int64_t count = *code ? take_number(&digits) : -1;
    return count < 0 || count > INT32_MAX ? 0 : count * (*code == 'U' ? 4 : 1);
}

static int read_elements(struct stored_array *array, const char *header, uint64_t start,
                         uint64_t end)
{
    struct span *bytes = &array->bytes;
    const char *descr = header_field(header, "'descr':");
    char code[12] = "";
    if (*descr == '\'' && descr[1])
        snprintf(code, sizeof code, "%.*s", (int)strcspn(descr + 2, "'"), descr + 2);
    if (strcmp(code, "O") == 0 && !array->deflated)
        return pickle_read_parts(array->reader, bytes, array->name);
    const char *dtype = numpy_dtype(code), *order = header_field(header, "'fortran_order':");
    struct part *tensor =
        part_add_tensor(&array->reader->contents->parts, array->name, dtype ? dtype : "OTHER");
    uint64_t count, size, width = dtype ? dtype_width(dtype) : other_width(code);
    if (!*descr || (!starts_with(order, "True") && !starts_with(order, "False")) ||
        !parse_shape(header_field(header, "'shape':"), &tensor->shape) ||
        count_elements(tensor->shape.items, tensor->shape.count, &count) < 0 ||
        __builtin_mul_overflow(count, width, &size))
        return fail(bytes->error, "has an array header that does not parse");
    if (size > end - bytes->at)
        return fail_as(bytes->error, READ_TRUNCATED,
                       "is cut short: it has %" PRIu64 " of an array's %" PRIu64 " bytes",
                       end - bytes->at, size);
    size = width ? size : end - bytes->at;
    tensor->opaque = !dtype;
    if (dtype) {
        add_piece(array, tensor, bytes->at, size);
        tensor->pieces.items[0].big_endian = descr[1] == '>';
        if (*order == 'T')
            numpy_set_column_major(&tensor->shape, tensor->pieces.items);
    } else { /* Only with its header do its bytes say what it holds. */
        add_piece(array, tensor, start, bytes->at - start + size);
    }
    bytes->at += size;
    return 0;
}

/* `end` is where the array's room ends, which for a compressed one is beyond `bytes`. */
static int read_array(struct stored_array *array, uint64_t end)
{
    struct buffer header = {0};
    uint64_t start = array->bytes.at;
    int result = read_header(&array->bytes, &header);
    if (result == 0)
        result = read_elements(array, buffer_text(&header), start, end);
    buffer_free(&header);
    return result;
}

/* numpy.save may be called again and again on one open file. Later arrays get numbers. */
static int read_npy(struct reader *reader)
{
    char name[24] = "";
    struct stored_array array = {reader, name, reader->bytes};
    for (int count = 1; array.bytes.at < array.bytes.end; count++) {
        TRY(read_array(&array, array.bytes.end));
        snprintf(name, sizeof name, "%d", count);
    }
    return 0;
}

static int read_member(struct reader *reader, const struct zip_member *member)
{
    struct error *error = reader->bytes.error;
    struct source source = source_range(reader->bytes.source, member->data_at, member->size);
    struct buffer start = {0};
    int result = 0;
    if (member->deflated) {
        result = zip_read_start(reader->bytes.source, member, MAX_HEADER_BYTES + 16, &start, error);
        source = source_of_bytes(buffer_text(&start), start.size);
    }
    char *name = xstrndup(member->name, strlen(member->name) - strlen(".npy"));
    struct stored_array array = {reader, name, span_at(&source, 0, source.size, error),
                                 member->deflated ? member : NULL};
    if (result == 0 && (result = read_array(&array, member->size)) < 0)
        error_format(error, "holds %s, which %s", member->name, error->text);
    free(name);
    buffer_free(&start);
    return result;
}

static int read_members(struct reader *reader, zip_members *members)
{
    bool unchecksummed = false;
    TRY(zip_list(reader->bytes.source, members, reader->bytes.error));
    TRY(zip_verify(reader->bytes.source, members, &unchecksummed, reader->bytes.error));
    reader->contents->unchecksummed |= unchecksummed;
    VEC_EACH (member, members)
        if (ends_with(member->name, ".npy"))
            TRY(read_member(reader, member));
        else
            zip_add_bytes(&reader->contents->parts, member->name, reader->path, member, 0);
    return 0;
}

static int read_npz(struct reader *reader)
{
    zip_members members = {0};
    int result = read_members(reader, &members);
    zip_members_free(&members);
    return result;
}

static bool recognise_npy(struct folder *folder, const char *path)
{
    char start[8] = {0};
    return source_peek(folder, path, start, sizeof start - 1) == 0 && starts_with(start, MAGIC);
}

/* By the name of its first member. */
static bool recognise_npz(struct folder *folder, const char *path)
{
    char start[512] = {0};
    if (source_peek(folder, path, start, sizeof start) < 0 || !starts_with(start, "PK\3\4"))
        return false;
    size_t name_end = 30 + little_endian(start + 26, 2);
    return name_end <= sizeof start && memcmp(start + name_end - 4, ".npy", 4) == 0;
}

const struct file_format npy_format = {"npy", .rank = 35, .pattern = "*.npy",
                                       .recognise = recognise_npy, .read = read_npy};
REGISTER_FORMAT(npy_format)

const struct file_format npz_format = {"npz",
                                       .rank = 36,
                                       .pattern = "*.npz",
                                       .recognise = recognise_npz,
                                       .read = read_npz,
                                       .has_checksums = true};
REGISTER_FORMAT(npz_format)
