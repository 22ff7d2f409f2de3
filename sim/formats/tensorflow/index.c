/* The empty key holds the header. A tensor's name holds its entry; if that lists slices, each is
 * stored under a key of its own, which starts with a zero byte and so comes before every name. */
#include "sim/formats/tensorflow/index.h"

#include "sim/formats/messages.pb-c.h"
#include "sim/formats/slices.h"
#include "sim/formats/tensorflow/dtype.h"
#include "sim/formats/tensorflow/table.h"

#define BUNDLE_VERSION 1
#define WHOLE_DIMENSION (-1)

struct stored_slice {
    struct buffer key;
    struct bundle_run run;
};

struct index_reader {
    part_list *parts;
    struct bundle_index *index;
    VEC(struct stored_slice) slices; /* by key */
};

char *bundle_shard_path(const char *prefix, int shard, int shard_count)
{
    return xasprintf("%s.data-%05d-of-%05d", prefix, shard, shard_count);
}

static void add_byte(struct buffer *key, uint8_t byte)
{
    buffer_add(key, &byte, 1);
}

/* TensorFlow's OrderedCode: n leading one bits announce n bytes, which hold 7n - 1 value bits.
 * Only -1 is ever negative here. */
static void add_signed(struct buffer *key, int64_t number)
{
    if (number == WHOLE_DIMENSION) {
        add_byte(key, 0x7f);
        return;
    }
    int length = 1;
    while (length < 10 && number >> (7 * length - 1))
        length++;
    unsigned __int128 marked = (((unsigned __int128)1 << length) - 1) << (7 * length) | number;
    while (length-- > 0)
        add_byte(key, (uint8_t)(marked >> (8 * length)));
}

static int64_t extent_length(const Pb__Slice__Extent *extent)
{
    return extent->bound_case == PB__SLICE__EXTENT__BOUND_LENGTH ? extent->length : WHOLE_DIMENSION;
}

static struct buffer slice_key(const char *name, const Pb__Slice *slice)
{
    struct buffer key = {0};
    add_byte(&key, 0);
    for (const char *at = name; *at; at++) {
        add_byte(&key, *at);
        if ((uint8_t)*at == 0xff)
            add_byte(&key, 0);
    }
    buffer_add(&key, "\0\1", 2);
    add_byte(&key, slice->n_extents ? 1 : 0);
    if (slice->n_extents)
        add_byte(&key, slice->n_extents);
    for (size_t i = 0; i < slice->n_extents; i++) {
        add_signed(&key, slice->extents[i]->start);
        add_signed(&key, extent_length(slice->extents[i]));
    }
    return key;
}

static int read_header(struct bundle_index *index, const struct buffer *value, struct error *error)
{
    Pb__BundleHeader *header = pb__bundle_header__unpack(NULL, value->size, (uint8_t *)value->data);
    int result = 0;
    if (!header || header->shard_count < 1)
        result = fail(error, "has a header that makes no sense");
    else if (header->big_endian ||
             (header->version && header->version->min_consumer > BUNDLE_VERSION))
        result = fail_as(error, READ_UNCHECKED, "is big-endian, or of a newer version");
    else
        index->shard_count = header->shard_count;
    pb__bundle_header__free_unpacked(header, NULL);
    return result;
}

static void copy_shape(const Pb__Shape *from, dimensions *shape)
{
    for (size_t i = 0; from && i < from->n_dimensions; i++)
        VEC_PUSH(shape, from->dimensions[i]->size);
}

static int read_run(const struct index_reader *reading, const Pb__BundleEntry *entry,
                    struct bundle_run *run)
{
    *run = (struct bundle_run){.dtype = entry->dtype,
                               .shard = entry->shard,
                               .offset = entry->offset,
                               .size = entry->size,
                               .masked_crc = entry->masked_crc};
    dimensions shape = {0};
    copy_shape(entry->shape, &shape);
    int result = count_elements(shape.items, shape.count, &run->elements);
    VEC_FREE(&shape);
    uint64_t width = tf_dtype(entry->dtype).width;
    if (entry->shard < 0 || entry->shard >= reading->index->shard_count || entry->offset < 0 ||
        entry->size < 0 || (width && (run->size % width || run->size / width != run->elements)))
        return -1;
    return result;
}

/* To the tensor that was added last. */
static struct part_piece *add_piece(struct index_reader *reading, struct bundle_run run)
{
    run.tensor = reading->parts->count - 1;
    VEC_PUSH(&reading->index->runs, run);
    struct part_piece *piece = VEC_ADD(&reading->parts->items[run.tensor].pieces);
    piece->file = bundle_shard_path(reading->index->prefix, run.shard, reading->index->shard_count);
    piece->offset = run.offset;
    piece->size = run.size;
    return piece;
}

static bool extents_fit(const Pb__Slice *slice, const dimensions *shape)
{
    if (slice->n_extents != shape->count)
        return false;
    for (size_t i = 0; i < shape->count; i++) {
        int64_t start = slice->extents[i]->start, length = extent_length(slice->extents[i]);
        if (length == WHOLE_DIMENSION ? start != 0
                                      : start < 0 || length < 0 || length > shape->items[i] - start)
            return false;
    }
    return true;
}

static int compare_slice_key(const void *key, const void *slice)
{
    return compare_keys(key, &((const struct stored_slice *)slice)->key);
}

static int add_slice(struct index_reader *reading, const struct part *tensor, int dtype,
                     const Pb__Slice *slice)
{
    if (!extents_fit(slice, &tensor->shape) || !reading->slices.count)
        return -1;
    struct buffer key = slice_key(tensor->name, slice);
    const struct stored_slice *stored = bsearch(&key, reading->slices.items, reading->slices.count,
                                                sizeof *stored, compare_slice_key);
    buffer_free(&key);
    if (!stored || stored->run.dtype != dtype)
        return -1;
    struct part_piece *piece = add_piece(reading, stored->run);
    for (size_t i = 0; i < slice->n_extents; i++) {
        int64_t length = extent_length(slice->extents[i]);
        VEC_PUSH(&piece->start, slice->extents[i]->start);
        VEC_PUSH(&piece->extent, length == WHOLE_DIMENSION ? tensor->shape.items[i] : length);
    }
    uint64_t elements;
    TRY(count_elements(piece->extent.items, piece->extent.count, &elements));
    return elements == stored->run.elements ? 0 : -1;
}

static int add_slices(struct index_reader *reading, const struct part *tensor,
                      const Pb__BundleEntry *entry, struct error *error)
{
    struct tiling tiling = {0};
    for (size_t i = 0; i < entry->n_slices; i++) {
        if (add_slice(reading, tensor, entry->dtype, entry->slices[i]) < 0)
            return fail(error, "lists a slice of '%s' that it does not hold", tensor->name);
        tiling_add(&tiling, &tensor->pieces.items[i].start, &tensor->pieces.items[i].extent);
    }
    return tiling_check(&tiling, tensor->name, &tensor->shape, error);
}

static int read_entry(struct index_reader *reading, const struct buffer *key,
                      const Pb__BundleEntry *entry, struct error *error)
{
    struct bundle_run run;
    if (key->data[0] == '\0') {
        if (read_run(reading, entry, &run) < 0)
            return fail(error, "gives a slice an impossible shape, size or place");
        struct stored_slice *slice = VEC_ADD(&reading->slices);
        buffer_add(&slice->key, key->data, key->size);
        slice->run = run;
        return 0;
    }
    struct part *tensor = part_add_tensor(reading->parts, key->data, tf_dtype(entry->dtype).name);
    copy_shape(entry->shape, &tensor->shape);
    tensor->opaque = !tf_dtype(entry->dtype).width;
    uint64_t elements;
    if (count_elements(tensor->shape.items, tensor->shape.count, &elements) < 0 ||
        (!entry->n_slices && read_run(reading, entry, &run) < 0))
        return fail(error, "gives '%s' an impossible shape, size or place", tensor->name);
    if (entry->n_slices)
        return add_slices(reading, tensor, entry, error);
    add_piece(reading, run);
    return 0;
}

static int read_record(void *context, const struct buffer *key, const struct buffer *value,
                       struct error *error)
{
    struct index_reader *reading = context;
    if (!key->size)
        return read_header(reading->index, value, error);
    if (!reading->index->shard_count)
        return fail(error, "has no header");
    Pb__BundleEntry *entry = pb__bundle_entry__unpack(NULL, value->size, (uint8_t *)value->data);
    if (!entry)
        return fail(error, "has an entry for '%s' that does not parse", key->data);
    int result = read_entry(reading, key, entry, error);
    pb__bundle_entry__free_unpacked(entry, NULL);
    return result;
}

static int compare_runs(const void *left, const void *right)
{
    const struct bundle_run *a = left, *b = right;
    if (a->shard != b->shard)
        return a->shard < b->shard ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

/* Else a small index could have one large shard read any number of times. */
static int check_runs_are_apart(const struct index_reader *reading, struct error *error)
{
    const struct bundle_index *index = reading->index;
    for (size_t i = 1; i < index->runs.count; i++) {
        const struct bundle_run *run = &index->runs.items[i], *before = run - 1;
        if (run->shard == before->shard && run->offset < before->offset + before->size)
            return fail(error, "places '%s' on top of another tensor",
                        reading->parts->items[run->tensor].name);
    }
    return 0;
}

int bundle_read_index(struct source *source, part_list *parts, struct bundle_index *index,
                      struct error *error)
{
    struct index_reader reading = {parts, index};
    int result = table_scan(source, read_record, &reading, error);
    VEC_EACH (slice, &reading.slices)
        buffer_free(&slice->key);
    VEC_FREE(&reading.slices);
    TRY(result);
    if (!index->shard_count)
        return fail(error, "has no header");
    VEC_SORT(&index->runs, compare_runs);
    return check_runs_are_apart(&reading, error);
}
