#include "runtime/checkpoint/safetensors.h"

#include <endian.h>
#include <inttypes.h>

#include "runtime/checkpoint/parse_cache.h"

enum { MAX_HEADER = 100000000 }; /* the reference reader's limit */

static int dtype_bits(const char *dtype)
{
    static const struct {
        const char *name;
        int bits;
    } dtypes[] = {{"F32", 32},        {"I64", 64},       {"BF16", 16},   {"F16", 16},
                  {"F64", 64},        {"U64", 64},       {"C64", 64},    {"I32", 32},
                  {"U32", 32},        {"I16", 16},       {"U16", 16},    {"I8", 8},
                  {"U8", 8},          {"BOOL", 8},       {"F8_E4M3", 8}, {"F8_E5M2", 8},
                  {"F8_E8M0", 8},     {"F6_E2M3", 6},    {"F6_E3M2", 6}, {"F4", 4},
                  {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (strcmp(dtypes[i].name, dtype) == 0)
            return dtypes[i].bits;
    return 0;
}

#define truncated(error, ...) (error_format(error, __VA_ARGS__), SAFETENSORS_TRUNCATED)

int64_t safetensors_header_end(const void *start, int64_t file_size, struct error *error)
{
    if (file_size < SAFETENSORS_PREFIX)
        return truncated(error, "%" PRId64 " bytes are too few for a header", file_size);
    uint64_t length;
    memcpy(&length, start, sizeof length);
    length = le64toh(length);
    if (length < 2 || length > MAX_HEADER)
        return fail(error, "no safetensors header: its length is given as %" PRIu64, length);
    if ((int64_t)length > file_size - SAFETENSORS_PREFIX)
        return truncated(error, "the header needs %" PRIu64 " bytes, the file has %" PRId64,
                         length + SAFETENSORS_PREFIX, file_size);
    return SAFETENSORS_PREFIX + (int64_t)length;
}

static int parse_shape(const json_t *shape, struct safetensor *tensor, struct error *error)
{
    int64_t bits = dtype_bits(tensor->dtype);
    if (bits == 0)
        return fail(error, "unknown dtype %s", tensor->dtype);
    if (!json_is_array(shape))
        return fail(error, "its shape is not a list");
    tensor->rank = json_array_size(shape);
    tensor->shape = xcalloc(tensor->rank + 1, sizeof *tensor->shape);
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        const json_t *length = json_array_get(shape, axis);
        tensor->shape[axis] = json_integer_value(length);
        if (!json_is_integer(length) || tensor->shape[axis] < 0 ||
            __builtin_mul_overflow(bits, tensor->shape[axis], &bits))
            return fail(error, "its shape is impossible");
    }
    if (bits % 8 || bits / 8 != tensor->size)
        return fail(error, "its shape does not fit its %" PRId64 " bytes", tensor->size);
    return 0;
}

static int parse_tensor(json_t *entry, int64_t data_offset, struct safetensor *tensor,
                        struct error *error)
{
    json_t *shape;
    json_int_t begin;
    json_int_t end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor->dtype, "shape", &shape,
                    "data_offsets", &begin, &end) < 0)
        return fail(error, "it lacks a valid dtype, shape or data_offsets");
    if (begin < 0 || end < begin || end > INT64_MAX - data_offset)
        return fail(error, "its data_offsets are impossible");
    tensor->offset = data_offset + begin;
    tensor->size = end - begin;
    return parse_shape(shape, tensor, error);
}

static int parse_metadata(json_t *metadata, struct safetensors *header, struct error *error)
{
    if (json_is_null(metadata))
        return 0;
    if (!json_is_object(metadata))
        return fail(error, "__metadata__ is not an object");
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value)
        if (!json_is_string(value))
            return fail(error, "__metadata__ entry %s is not a string", key);
    header->metadata = metadata;
    return 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct safetensor *a = left;
    const struct safetensor *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->size, b->size) ?: strcmp(a->name, b->name);
}

static int index_tensors(struct safetensors *header, int64_t file_size, struct error *error)
{
    VEC_SORT(&header->tensors, compare_places);
    header->index = json_object();
    int64_t end = header->data_offset;
    VEC_EACH (tensor, &header->tensors) {
        if (tensor->offset != end)
            return fail(error, "tensor %s does not start where the one before ends", tensor->name);
        end += tensor->size;
        if (json_object_set_new_nocheck(header->index, tensor->name,
                                        json_integer(tensor - header->tensors.items)) < 0)
            die("out of memory");
    }
    if (end == file_size)
        return 0;
    error_format(error, "the tensors end at byte %" PRId64 ", the file at %" PRId64, end,
                 file_size);
    return end > file_size ? SAFETENSORS_TRUNCATED : fail_within(error, "too long");
}

static int parse(const char *start, int64_t file_size, struct safetensors *header,
                 struct error *error)
{
    header->data_offset = safetensors_header_end(start, file_size, error);
    if (header->data_offset < 0)
        return (int)header->data_offset;
    json_error_t problem;
    header->root =
        parse_cache_load(start + SAFETENSORS_PREFIX, header->data_offset - SAFETENSORS_PREFIX,
                         JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!json_is_object(header->root))
        return fail(error, "the header is not a JSON object (at byte %d)",
                    SAFETENSORS_PREFIX + problem.position);
    const char *name;
    json_t *entry;
    json_object_foreach (header->root, name, entry) {
        if (strcmp(name, "__metadata__") == 0) {
            if (parse_metadata(entry, header, error) < 0)
                return -1;
            continue;
        }
        struct safetensor *tensor = VEC_ADD(&header->tensors);
        tensor->name = name;
        if (parse_tensor(entry, header->data_offset, tensor, error) < 0)
            return fail_within(error, "tensor %s", name);
    }
    return index_tensors(header, file_size, error);
}

int safetensors_parse(const void *start, int64_t file_size, struct safetensors *header,
                      struct error *error)
{
    *header = (struct safetensors){0};
    int result = parse(start, file_size, header, error);
    if (result < 0)
        safetensors_free(header);
    return result;
}

void safetensors_free(struct safetensors *header)
{
    VEC_EACH (tensor, &header->tensors)
        free(tensor->shape);
    VEC_FREE(&header->tensors);
    json_decref(header->root);
    json_decref(header->index);
    *header = (struct safetensors){0};
}

const struct safetensor *safetensors_find(const struct safetensors *header, const char *name)
{
    const json_t *place = json_object_get(header->index, name);
    return place ? &header->tensors.items[json_integer_value(place)] : NULL;
}

const char *safetensors_metadata(const struct safetensors *header, const char *key)
{
    return json_string_value(json_object_get(header->metadata, key));
}
