#include "sim/formats/orbax/zarr.h"

#include <inttypes.h>

#define MAX_DESCRIPTION_BYTES (1 << 20)
enum { SHARD_ENTRY_BYTES = 16, SHARD_CRC_BYTES = 4 };

/* Chunks that were not stored cost a file nothing, so a description could claim any amount. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define MAX_CHUNKS 4096
#define MAX_UNSTORED_BYTES ((uint64_t)1 << 20)
#else
#define MAX_CHUNKS (1 << 20)
#define MAX_UNSTORED_BYTES ((uint64_t)16 << 30)
#endif

static const struct zarr_type {
    const char *in_zarr2, *in_zarr3, *dtype;
    size_t width;
} types[] = {
    {"|b1", "bool", "BOOL", 1},
    {"|i1", "int8", "I8", 1},
    {"|u1", "uint8", "U8", 1},
    {"<i2", "int16", "I16", 2},
    {"<u2", "uint16", "U16", 2},
    {"<i4", "int32", "I32", 4},
    {"<u4", "uint32", "U32", 4},
    {"<i8", "int64", "I64", 8},
    {"<u8", "uint64", "U64", 8},
    {"<f2", "float16", "F16", 2},
    {"<f4", "float32", "F32", 4},
    {"<f8", "float64", "F64", 8},
    {"<c8", "complex64", "C64", 8},
    {"<c16", "complex128", "C128", 16},
    {"bfloat16", "bfloat16", "BF16", 2},
    {"float8_e4m3fn", "float8_e4m3fn", "F8_E4M3", 1},
    {"float8_e5m2", "float8_e5m2", "F8_E5M2", 1},
    {"int4", "int4", "I4_IN_I8", 1},
};

struct zarr_reading {
    struct key_store *store;
    const char *name;
    struct zarr_array *array;
    bool all_stored, fills_with_zeros;
    bool is_zarr3;
    char separator;
    dimensions key_shape; /* of what one key holds: a chunk, or a shard of chunks */
    bool sharded;
    uint64_t chunk_bytes, unstored_bytes;
    struct error error;
};

static bool member_is(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static json_t *setting(const json_t *object, const char *key)
{
    return json_object_get(json_object_get(object, "configuration"), key);
}

static int unsupported(struct zarr_reading *reading, const char *what)
{
    return fail_as(&reading->error, READ_UNCHECKED, "stores '%s' with an unsupported %s",
                   reading->name, what);
}

static int read_sizes(struct zarr_reading *reading, const json_t *list, int64_t least,
                      dimensions *sizes)
{
    bool possible = json_is_array(list);
    for (size_t i = 0; possible && i < json_array_size(list); i++) {
        const json_t *size = json_array_get(list, i);
        possible = json_is_integer(size) && json_integer_value(size) >= least &&
                   json_integer_value(size) < INT64_MAX / 4;
        VEC_PUSH(sizes, json_integer_value(size));
    }
    uint64_t count;
    if (!possible || sizes->count != reading->array->shape.count ||
        count_elements(sizes->items, sizes->count, &count) < 0 || count > INT64_MAX / 16)
        return fail(&reading->error, "gives '%s' an impossible shape", reading->name);
    return 0;
}

static int read_zarr2(struct zarr_reading *reading, const json_t *description)
{
    const json_t *compressor = json_object_get(description, "compressor");
    const json_t *chunks = json_object_get(description, "chunks");
    TRY(read_sizes(reading, chunks, 1, &reading->key_shape));
    TRY(read_sizes(reading, chunks, 1, &reading->array->chunk_shape));
    reading->separator = member_is(description, "dimension_separator", "/") ? '/' : '.';
    /* With no value to fill in, TensorStore stores every chunk. */
    reading->all_stored |= json_is_null(json_object_get(description, "fill_value"));
    reading->array->compressed = member_is(compressor, "id", "zstd");
    if ((!reading->array->compressed && !json_is_null(compressor)) ||
        json_array_size(json_object_get(description, "filters")))
        return unsupported(reading, "compression");
    return member_is(description, "order", "C") ? 0 : unsupported(reading, "order");
}

/* Whether the codecs are little-endian bytes, and then at most the one named. */
static bool are_bytes_then(const json_t *codecs, const char *name)
{
    const json_t *first = json_array_get(codecs, 0);
    return member_is(first, "name", "bytes") &&
           !member_is(json_object_get(first, "configuration"), "endian", "big") &&
           (json_array_size(codecs) == 1 ||
            (json_array_size(codecs) == 2 && member_is(json_array_get(codecs, 1), "name", name)));
}

static int read_zarr3(struct zarr_reading *reading, const json_t *description)
{
    const json_t *encoding = json_object_get(description, "chunk_key_encoding");
    const json_t *codecs = json_object_get(description, "codecs");
    const json_t *shape = setting(json_object_get(description, "chunk_grid"), "chunk_shape");
    const json_t *first = json_array_get(codecs, 0);
    TRY(read_sizes(reading, shape, 1, &reading->key_shape));
    if (!member_is(encoding, "name", "default"))
        return unsupported(reading, "naming of chunks");
    reading->separator =
        member_is(json_object_get(encoding, "configuration"), "separator", ".") ? '.' : '/';
    reading->sharded = json_array_size(codecs) == 1 && member_is(first, "name", "sharding_indexed");
    if (reading->sharded) {
        const json_t *index = setting(first, "index_codecs");
        if (json_array_size(index) != 2 || !are_bytes_then(index, "crc32c") ||
            member_is(json_object_get(first, "configuration"), "index_location", "start"))
            return unsupported(reading, "index of chunks");
        codecs = setting(first, "codecs");
        shape = setting(first, "chunk_shape");
    }
    TRY(read_sizes(reading, shape, 1, &reading->array->chunk_shape));
    reading->array->compressed = json_array_size(codecs) == 2;
    return are_bytes_then(codecs, "zstd") ? 0 : unsupported(reading, "compression");
}

static bool is_zero(const json_t *value)
{
    return json_is_false(value) || (json_is_number(value) && json_number_value(value) == 0);
}

static int read_description(struct zarr_reading *reading, const json_t *description)
{
    struct zarr_array *array = reading->array;
    const json_t *fill = json_object_get(description, "fill_value");
    reading->fills_with_zeros =
        is_zero(fill) || (is_zero(json_array_get(fill, 0)) && is_zero(json_array_get(fill, 1)));
    TRY(read_sizes(reading, json_object_get(description, "shape"), 0, &array->shape));
    TRY(reading->is_zarr3 ? read_zarr3(reading, description) : read_zarr2(reading, description));
    for (size_t i = 0; i < array->shape.count; i++)
        if (reading->key_shape.items[i] % array->chunk_shape.items[i])
            return fail(&reading->error, "gives '%s' chunks that do not tile a shard",
                        reading->name);
    for (const struct zarr_type *type = types; type < types + COUNT_OF(types); type++) {
        if (reading->is_zarr3 ? member_is(description, "data_type", type->in_zarr3)
                              : member_is(description, "dtype", type->in_zarr2)) {
            array->dtype = type->dtype;
            array->width = type->width;
        }
    }
    count_elements(array->chunk_shape.items, array->chunk_shape.count, &reading->chunk_bytes);
    reading->chunk_bytes *= array->width;
    return array->dtype ? 0 : unsupported(reading, "type");
}

static int load_description(struct zarr_reading *reading, const struct stored_value *value)
{
    struct source source;
    struct span bytes;
    struct buffer text = {0};
    TRY(stored_value_open(reading->store->folder, value, &source, &bytes, &reading->error));
    int result = span_read_rest(&bytes, MAX_DESCRIPTION_BYTES, &text);
    source_close(&source);
    json_t *description = json_loadb(buffer_text(&text), text.size, 0, NULL);
    if (result == 0)
        result = description
                     ? read_description(reading, description)
                     : fail(&reading->error, "does not describe '%s' in JSON", reading->name);
    json_decref(description);
    buffer_free(&text);
    return result;
}

/* The number of tiles that cover `shape`, which is no more than its number of elements. */
static uint64_t count_tiles(const dimensions *shape, const dimensions *tile)
{
    uint64_t count = 1;
    for (size_t i = 0; i < shape->count; i++)
        count *= (shape->items[i] + tile->items[i] - 1) / tile->items[i];
    return count;
}

/* Adds to `start` the corner of the tile that has this row-major index. */
static void move_to_tile(int64_t *start, const dimensions *shape, const dimensions *tile,
                         uint64_t index)
{
    for (size_t i = shape->count; i-- > 0;) {
        uint64_t across = (shape->items[i] + tile->items[i] - 1) / tile->items[i];
        start[i] += (int64_t)(index % across) * tile->items[i];
        index /= across;
    }
}

/* `value` is NULL for a chunk that was not stored. */
static int add_chunk(struct zarr_reading *reading, const int64_t *start,
                     const struct stored_value *value, uint64_t offset, uint64_t size)
{
    struct zarr_array *array = reading->array;
    for (size_t i = 0; i < array->shape.count; i++)
        if (start[i] >= array->shape.items[i])
            return 0;
    if (!value && reading->all_stored)
        return fail_as(&reading->error, READ_MISSING, "lacks a chunk of '%s'", reading->name);
    if (!value && (!reading->fills_with_zeros ||
                   (reading->unstored_bytes += reading->chunk_bytes) > MAX_UNSTORED_BYTES))
        return unsupported(reading, "kind or amount of chunks left out");
    struct zarr_chunk *chunk = VEC_ADD(&array->chunks);
    if (value)
        chunk->value = stored_value_slice(value, offset, size);
    for (size_t i = 0; i < array->shape.count; i++)
        VEC_PUSH(&chunk->start, start[i]);
    return 0;
}

/* A shard ends with the offset and size of each of its chunks, and a checksum of those. */
static int read_shard_index(struct zarr_reading *reading, const struct stored_value *shard,
                            uint64_t chunks, struct buffer *index)
{
    uint64_t size = chunks * SHARD_ENTRY_BYTES + SHARD_CRC_BYTES;
    struct source source;
    struct span bytes;
    TRY(stored_value_open(reading->store->folder, shard, &source, &bytes, &reading->error));
    bytes.at = shard->size < size ? bytes.at : bytes.end - size;
    int result = span_read_rest(&bytes, size, index);
    source_close(&source);
    TRY(result);
    if (index->size < size)
        return fail_as(&reading->error, READ_TRUNCATED, "is cut short in '%s'", reading->name);
    size -= SHARD_CRC_BYTES;
    if (crc32c_of(index->data, size) != little_endian(index->data + size, SHARD_CRC_BYTES))
        return fail(&reading->error, "fails the checksum of a list of chunks of '%s'",
                    reading->name);
    return 0;
}

static int add_shard(struct zarr_reading *reading, const int64_t *corner,
                     const struct stored_value *shard)
{
    const dimensions *chunk_shape = &reading->array->chunk_shape;
    uint64_t chunks = count_tiles(&reading->key_shape, chunk_shape);
    struct buffer index = {0};
    int result = shard ? read_shard_index(reading, shard, chunks, &index) : 0;
    for (uint64_t i = 0; result == 0 && i < chunks; i++) {
        int64_t start[MAX_DIMENSIONS];
        memcpy(start, corner, sizeof start);
        move_to_tile(start, &reading->key_shape, chunk_shape, i);
        uint64_t offset = shard ? little_endian(index.data + i * SHARD_ENTRY_BYTES, 8) : 0;
        uint64_t size = shard ? little_endian(index.data + i * SHARD_ENTRY_BYTES + 8, 8) : 0;
        if (!shard || (offset == UINT64_MAX && size == UINT64_MAX))
            result = add_chunk(reading, start, NULL, 0, 0);
        else if (offset > shard->size || size > shard->size - offset)
            result = fail(&reading->error, "places a chunk of '%s' past its end", reading->name);
        else
            result = add_chunk(reading, start, shard, offset, size);
    }
    buffer_free(&index);
    return result;
}

/* Reports the failure against the file that holds the key, or that should. */
static int report(struct zarr_reading *reading, int result, const char *key,
                  const struct stored_value *value)
{
    struct key_store *store = reading->store;
    if (result == 0)
        return 0;
    char *file = value->file
                     ? xstrdup(value->file)
                     : xasprintf("%s%s", store->path, store->is_ocdbt ? "manifest.ocdbt" : key);
    failure_add(store->failures, result, file, NO_SHARD, &reading->error);
    free(file);
    return result;
}

static int add_key(struct zarr_reading *reading, uint64_t number)
{
    const dimensions *shape = &reading->array->shape;
    int64_t corner[MAX_DIMENSIONS] = {0};
    move_to_tile(corner, shape, &reading->key_shape, number);
    struct buffer key = {0};
    buffer_printf(&key, "%s/%s", reading->name, reading->is_zarr3 ? "c" : shape->count ? "" : "0");
    for (size_t i = 0; i < shape->count; i++)
        buffer_printf(&key, "%.*s%" PRId64, i || reading->is_zarr3, &reading->separator,
                      corner[i] / reading->key_shape.items[i]);
    struct stored_value value = {0};
    const struct stored_value *found = store_find(reading->store, key.data, &value) ? &value : NULL;
    int result;
    if (!found && !reading->store->is_ocdbt)
        result = reading->all_stored
                     ? fail_as(&reading->error, READ_MISSING, "is missing")
                     : fail_as(&reading->error, READ_UNCHECKED,
                               "is absent: it was lost, or left out for being all zeros");
    else if (reading->sharded)
        result = add_shard(reading, corner, found);
    else
        result = add_chunk(reading, corner, found, 0, value.size);
    report(reading, result, key.data, &value);
    stored_value_free(&value);
    buffer_free(&key);
    return result;
}

int zarr_open(struct key_store *store, const char *name, bool is_zarr3, bool all_stored,
              struct zarr_array *array)
{
    *array = (struct zarr_array){0};
    struct zarr_reading reading = {store, name, array, all_stored, .is_zarr3 = is_zarr3};
    struct stored_value value = {0};
    char *key = path_join(name, is_zarr3 ? "zarr.json" : ".zarray");
    int result = store_find(store, key, &value) ? load_description(&reading, &value)
                 : store->is_ocdbt ? fail_as(&reading.error, READ_MISSING, "lacks '%s'", name)
                                   : fail_as(&reading.error, READ_MISSING, "is missing");
    uint64_t keys = result == 0 ? count_tiles(&array->shape, &reading.key_shape) : 0;
    if (keys && count_tiles(&reading.key_shape, &array->chunk_shape) > MAX_CHUNKS / keys)
        result = unsupported(&reading, "number of chunks");
    report(&reading, result, key, &value);
    for (uint64_t i = 0; result == 0 && i < keys; i++)
        result = add_key(&reading, i);
    stored_value_free(&value);
    VEC_FREE(&reading.key_shape);
    free(key);
    return result;
}

void zarr_free(struct zarr_array *array)
{
    VEC_EACH (chunk, &array->chunks) {
        stored_value_free(&chunk->value);
        VEC_FREE(&chunk->start);
    }
    VEC_FREE(&array->chunks);
    VEC_FREE(&array->shape);
    VEC_FREE(&array->chunk_shape);
}
