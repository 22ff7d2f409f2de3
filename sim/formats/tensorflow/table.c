/* A table is data blocks, a meta block, an index block that lists the data blocks, and a footer
 * that locates the last two. A block is records, restart offsets, their count, and a trailer. */
#include "sim/formats/tensorflow/table.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <snappy-c.h>

#define FOOTER_BYTES 48
#define TRAILER_BYTES 5 /* the kind of compression, and a CRC */
#define MAGIC UINT64_C(0xdb4775248b80fb57)
#define MAX_KEY_BYTES 4096
/* Keys share prefixes, so a small file could spell out a vast amount. But TensorFlow stores every
 * 16th key whole. */
#define KEY_BYTES_PER_FILE_BYTE 32
#define MAX_VALUE_BYTES (1 << 20)
#define MAX_SNAPPY_BYTES (2 << 20) /* TensorFlow starts a new block after 256 KiB */
#define MAX_SNAPPY_RATIO 22        /* its densest element makes 64 bytes out of 3 */

enum { BLOCK_PLAIN, BLOCK_SNAPPY };

/* A compressed block's records lie in `expanded`, and any other's in the file. */
struct table_block {
    struct span records;
    struct source expanded;
};

uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size)
{
    return ~crc32_iscsi((unsigned char *)data, (int)size, ~crc);
}

int crc32c_extend_over(uint32_t *crc, struct span *bytes)
{
    while (bytes->at < bytes->end) {
        const uint8_t *data;
        size_t size;
        TRY(span_view(bytes, &data, &size));
        *crc = crc32c_extend(*crc, data, size);
    }
    return 0;
}

uint32_t crc32c_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

int compare_keys(const struct buffer *a, const struct buffer *b)
{
    int order = memcmp(buffer_text(a), buffer_text(b), a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

/* Replaces the block's stored bytes with what they stand for. */
static int expand_block(struct table_block *block)
{
    struct span *bytes = &block->records;
    struct buffer stored = {0}, plain = {0};
    uint64_t offset = bytes->at;
    size_t size;
    int result = span_read_rest(bytes, MAX_SNAPPY_BYTES, &stored);
    if (result == 0 && (snappy_uncompressed_length(stored.data, stored.size, &size) != SNAPPY_OK ||
                        size < 4 || size > stored.size * MAX_SNAPPY_RATIO ||
                        snappy_uncompress(stored.data, stored.size, buffer_extend(&plain, size),
                                          &size) != SNAPPY_OK))
        result =
            fail(bytes->error, "has a block at byte %" PRIu64 " that does not decompress", offset);
    if (result == 0) {
        source_close(&block->expanded);
        source_in_memory(&block->expanded, bytes->source, &plain);
        *bytes = span_at(&block->expanded, 0, block->expanded.size, bytes->error);
    }
    buffer_free(&stored);
    buffer_free(&plain);
    return result;
}

/* Follows the handle at `handle` and gives the block's records. Blocks may not overlap, so this
 * one must start at or after *floor, which then moves past it. */
static int open_block(struct source *source, struct span *handle, uint64_t *floor,
                      struct table_block *block)
{
    struct error *error = handle->error;
    uint64_t offset, size, compression, stored, restarts, room = source->size - FOOTER_BYTES;
    TRY(span_varint(handle, &offset));
    TRY(span_varint(handle, &size));
    if (offset < *floor || offset > room || size < 4 || size > room - offset ||
        room - offset - size < TRAILER_BYTES)
        return fail(error, "points to a block at byte %" PRIu64 " that cannot be there", offset);
    *floor = offset + size + TRAILER_BYTES;

    uint32_t crc = 0;
    struct span summed = span_at(source, offset, size + 1, error);
    struct span tail = span_at(source, offset + size, TRAILER_BYTES, error);
    TRY(crc32c_extend_over(&crc, &summed));
    TRY(span_number(&tail, 1, &compression));
    TRY(span_number(&tail, 4, &stored));
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* a fuzzer would never get past the sum */
    if (stored != crc32c_mask(crc))
        return fail(error, "fails its checksum in the block at byte %" PRIu64, offset);
#endif
    struct span *records = &block->records;
    *records = span_at(source, offset, size, error);
    if (compression == BLOCK_SNAPPY)
        TRY(expand_block(block));
    else if (compression != BLOCK_PLAIN)
        return fail_as(error, READ_UNCHECKED, "is compressed in an unknown way");
    records->end -= 4;
    struct span count = span_at(records->source, records->end, 4, error);
    TRY(span_number(&count, 4, &restarts));
    if (restarts > (records->end - records->at) / 4)
        return fail(error, "has a block at byte %" PRIu64 " with too many restarts", offset);
    records->end -= 4 * restarts;
    return 0;
}

/* `key` holds the key before, with which this one shares a prefix. */
static int next_record(struct span *records, struct buffer *key, struct span *value)
{
    uint64_t shared, unshared, value_size;
    TRY(span_varint(records, &shared));
    TRY(span_varint(records, &unshared));
    TRY(span_varint(records, &value_size));
    if (shared > key->size || unshared > MAX_KEY_BYTES - shared)
        return fail(records->error, "has an impossible key at byte %" PRIu64, records->at);
    key->size = shared;
    TRY(span_read(records, buffer_extend(key, unshared), unshared));
    return span_take(records, value_size, value);
}

struct table_scan {
    table_visitor *visit;
    void *context;
    struct buffer block_key, key, previous_key, value;
    struct table_block index, data;
    uint64_t key_bytes, record_bytes;
    bool started;
};

static int scan_block(struct table_scan *scan, struct span *records)
{
    scan->record_bytes += records->end - records->at;
    for (scan->key.size = 0; records->at < records->end; scan->started = true) {
        struct span value;
        TRY(next_record(records, &scan->key, &value));
        scan->key_bytes += scan->key.size;
        if (scan->key_bytes / KEY_BYTES_PER_FILE_BYTE > scan->record_bytes)
            return fail(records->error, "spells out more names than it has room for");
        if (scan->started && compare_keys(&scan->previous_key, &scan->key) >= 0)
            return fail(records->error, "has keys out of order at byte %" PRIu64, value.at);
        scan->previous_key.size = scan->value.size = 0;
        buffer_add(&scan->previous_key, scan->key.data, scan->key.size);
        TRY(span_read_rest(&value, MAX_VALUE_BYTES, &scan->value));
        TRY(scan->visit(scan->context, &scan->key, &scan->value, records->error));
    }
    return 0;
}

static int scan_table(struct table_scan *scan, struct source *source, struct error *error)
{
    uint64_t magic = 0, floor = 0;
    if (source->size >= FOOTER_BYTES) {
        struct span last = span_at(source, source->size - 8, 8, error);
        TRY(span_number(&last, 8, &magic));
    }
    if (magic != MAGIC)
        return fail_as(error, READ_TRUNCATED, "%s",
                       source->size ? "lacks its footer: it was cut short or overwritten"
                                    : "is empty");
    struct span footer = span_at(source, source->size - FOOTER_BYTES, FOOTER_BYTES - 8, error);
    TRY(open_block(source, &footer, &floor, &scan->data)); /* the meta block, which is empty */
    TRY(open_block(source, &footer, &floor, &scan->index));
    struct span *blocks = &scan->index.records;
    for (floor = 0; blocks->at < blocks->end;) {
        struct span handle;
        TRY(next_record(blocks, &scan->block_key, &handle));
        TRY(open_block(source, &handle, &floor, &scan->data));
        TRY(scan_block(scan, &scan->data.records));
    }
    return 0;
}

int table_scan(struct source *source, table_visitor *visit, void *context, struct error *error)
{
    struct table_scan scan = {
        .visit = visit, .context = context, .index.expanded.fd = -1, .data.expanded.fd = -1};
    int result = scan_table(&scan, source, error);
    source_close(&scan.index.expanded);
    source_close(&scan.data.expanded);
    buffer_free(&scan.block_key);
    buffer_free(&scan.key);
    buffer_free(&scan.previous_key);
    buffer_free(&scan.value);
    return result;
}
