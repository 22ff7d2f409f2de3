/* The index of TensorStore's OCDBT database: a manifest that names the root of a B+tree. Each
 * record has a header, a body that is usually compressed, and a CRC32C. Lists are stored column by
 * column, and each name omits what it shares with the name before. */
#include <inttypes.h>

#include "sim/formats/orbax/store.h"
#include "sim/formats/zstd_context.h"

#define MANIFEST_MAGIC "\x0c\xdb\x3a\x2a"
#define NODE_MAGIC "\x0c\xdb\x20\xde"
enum { HEADER_BYTES = 14, CRC_BYTES = 4, UUID_BYTES = 16, MAX_NAME_BYTES = 65535 };
enum { DECODED_BLOCK_BYTES = 16 << 10, COST_OF_AN_ENTRY = 128 };

/* Bounds the time and memory that a whole index may take, however its nodes refer to each other.
 * Orbax lets one node grow to 100 MB. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define MAX_INDEX_BYTES ((uint64_t)4 << 20)
#else
#define MAX_INDEX_BYTES ((uint64_t)1 << 30)
#endif

struct index_walk {
    struct key_store *store;
    uint64_t budget; /* bytes left of MAX_INDEX_BYTES */
    struct error error;
};

/* A record that is yet to be read. */
struct record_link {
    struct stored_value place;
    char *base;       /* what the paths in the record are relative to */
    char *key_prefix; /* of all keys below it */
    uint64_t height;
};
typedef VEC(struct record_link) record_links;

enum index_column {
    COLUMN_SHARED,
    COLUMN_SUFFIX,
    COLUMN_PREFIX, /* the length of a path's base, or of what a subtree's keys have in common */
    COLUMN_KIND,
    COLUMN_FILE,
    COLUMN_OFFSET,
    COLUMN_SIZE,
    INDEX_COLUMNS
};

struct index_row {
    char *name;
    uint64_t cells[INDEX_COLUMNS];
};
typedef VEC(struct index_row) index_rows;

struct index_record {
    struct index_walk *walk;
    const struct record_link *link;
    struct span body;
    index_rows files, rows;
    record_links children;
};

static int spend(struct index_walk *walk, uint64_t count, uint64_t bytes_each)
{
    if (count > walk->budget / bytes_each)
        return fail_as(&walk->error, READ_UNCHECKED, "is part of an index too large to check");
    walk->budget -= count * bytes_each;
    return 0;
}

static int decompress(struct index_walk *walk, ZSTD_inBuffer in, struct buffer *body)
{
    ZSTD_DCtx *context = zstd_context_create();
    int result = 0;
    for (size_t more = 1; result == 0 && more;) {
        char block[DECODED_BLOCK_BYTES];
        ZSTD_outBuffer out = {block, sizeof block, 0};
        more = ZSTD_decompressStream(context, &out, &in);
        if (zstd_needs_too_much(more))
            result = fail_as(&walk->error, READ_UNCHECKED, "needs too much memory to decompress");
        else if (ZSTD_isError(more) || (more && in.pos == in.size && out.pos < out.size))
            result = fail(&walk->error, "has an index record that does not decompress");
        else if ((result = spend(walk, out.pos, 1)) == 0)
            buffer_add(body, block, out.pos);
    }
    ZSTD_freeDCtx(context);
    return result;
}

static int unwrap(struct index_walk *walk, const struct buffer *record, const char *magic,
                  uint64_t at, struct buffer *body)
{
    struct error *error = &walk->error;
    const char *bytes = record->data;
    if (record->size < HEADER_BYTES + CRC_BYTES)
        return fail_as(error, READ_TRUNCATED, "is cut short in its record at byte %" PRIu64, at);
    if (memcmp(bytes, magic, 4) != 0)
        return fail(error, "has no index record at byte %" PRIu64 ", where one belongs", at);
    uint64_t stated = little_endian(bytes + 4, 8);
    if (stated != record->size)
        return fail_as(error, stated > record->size ? READ_TRUNCATED : READ_CORRUPT,
                       "has %zu bytes for an index record of %" PRIu64, record->size, stated);
    size_t covered = record->size - CRC_BYTES;
    if (crc32c_of(bytes, covered) != little_endian(bytes + covered, CRC_BYTES))
        return fail(error, "fails the checksum of its index record at byte %" PRIu64, at);
    uint8_t version = bytes[12], compression = bytes[13];
    if (version != 0 || compression > 1)
        return fail_as(error, READ_UNCHECKED, "is of an unknown version of OCDBT");
    ZSTD_inBuffer in = {bytes + HEADER_BYTES, covered - HEADER_BYTES, 0};
    if (compression)
        return decompress(walk, in, body);
    buffer_add(body, in.src, in.size);
    return 0;
}

/* Checks the record, and opens its body as `decoded`. */
static int open_record(struct index_walk *walk, const struct stored_value *place, const char *magic,
                       struct source *decoded)
{
    struct source source;
    struct span bytes;
    struct buffer record = {0}, body = {0};
    TRY(stored_value_open(walk->store->folder, place, &source, &bytes, &walk->error));
    int result = spend(walk, place->size, 1);
    if (result == 0)
        result = span_read_rest(&bytes, MAX_INDEX_BYTES, &record);
    if (result == 0)
        result = unwrap(walk, &record, magic, place->offset, &body);
    if (result == 0)
        source_in_memory(decoded, &source, &body);
    source_close(&source);
    buffer_free(&record);
    buffer_free(&body);
    return result;
}

static int contradiction(struct index_record *record)
{
    return fail(record->body.error, "has an index record at byte %" PRIu64 " that is impossible",
                record->link->place.offset);
}

static int read_row_count(struct index_record *record, index_rows *rows)
{
    uint64_t count;
    TRY(span_varint(&record->body, &count));
    if (count > record->body.end - record->body.at)
        return contradiction(record);
    TRY(spend(record->walk, count, COST_OF_AN_ENTRY));
    while (count-- > 0)
        VEC_PUSH(rows, {0});
    return 0;
}

static int read_column(struct index_record *record, index_rows *rows, enum index_column column)
{
    /* The first name has none before it to share with. */
    for (size_t i = column == COLUMN_SHARED; i < rows->count; i++)
        TRY(span_varint(&record->body, &rows->items[i].cells[column]));
    return 0;
}

static int read_names(struct index_record *record, index_rows *rows, bool with_prefixes)
{
    TRY(read_row_count(record, rows));
    TRY(read_column(record, rows, COLUMN_SHARED));
    TRY(read_column(record, rows, COLUMN_SUFFIX));
    if (with_prefixes)
        TRY(read_column(record, rows, COLUMN_PREFIX));
    const char *before = "";
    VEC_EACH (row, rows) {
        uint64_t shared = row->cells[COLUMN_SHARED], suffix = row->cells[COLUMN_SUFFIX];
        if (shared > strlen(before) || suffix > MAX_NAME_BYTES - shared ||
            row->cells[COLUMN_PREFIX] > shared + suffix)
            return contradiction(record);
        TRY(spend(record->walk, shared + suffix, 1));
        row->name = memcpy(xcalloc(shared + suffix + 1, 1), before, shared);
        TRY(span_read(&record->body, row->name + shared, suffix));
        if (strlen(row->name) != shared + suffix)
            return fail_as(record->body.error, READ_UNCHECKED, "has a key with a NUL in it");
        before = row->name;
    }
    return 0;
}

static int locate(struct index_record *record, const struct index_row *row,
                  struct stored_value *place)
{
    if (row->cells[COLUMN_FILE] >= record->files.count)
        return contradiction(record);
    const char *name = record->files.items[row->cells[COLUMN_FILE]].name;
    TRY(spend(record->walk, strlen(record->link->base) + strlen(name), 2));
    *place = (struct stored_value){xasprintf("%s%s", record->link->base, name),
                                   row->cells[COLUMN_OFFSET], row->cells[COLUMN_SIZE]};
    return 0;
}

static int add_child(struct index_record *record, const struct index_row *row, uint64_t height)
{
    struct record_link child = {.height = height};
    TRY(spend(record->walk, strlen(record->link->key_prefix), 1));
    TRY(locate(record, row, &child.place));
    const struct index_row *file = &record->files.items[row->cells[COLUMN_FILE]];
    child.base =
        xasprintf("%s%.*s", record->link->base, (int)file->cells[COLUMN_PREFIX], file->name);
    child.key_prefix = xasprintf("%s%.*s", record->link->key_prefix, (int)row->cells[COLUMN_PREFIX],
                                 row->name ? row->name : "");
    VEC_PUSH(&record->children, child);
    return 0;
}

static int read_places(struct index_record *record)
{
    TRY(read_column(record, &record->rows, COLUMN_FILE));
    TRY(read_column(record, &record->rows, COLUMN_OFFSET));
    return read_column(record, &record->rows, COLUMN_SIZE);
}

static int add_entry(struct index_record *record, const struct index_row *row)
{
    struct key_store *store = record->walk->store;
    TRY(spend(record->walk, strlen(record->link->key_prefix) + strlen(record->link->place.file),
              1));
    struct store_entry *entry = VEC_ADD(&store->entries);
    entry->key = xasprintf("%s%s", record->link->key_prefix, row->name);
    if (store->entries.count > 1 && strcmp(entry[-1].key, entry->key) >= 0)
        return contradiction(record);
    if (row->cells[COLUMN_KIND])
        return locate(record, row, &entry->value);
    uint64_t size = row->cells[COLUMN_SIZE];
    if (size > record->body.end - record->body.at)
        return contradiction(record);
    entry->value =
        (struct stored_value){xstrdup(record->link->place.file), 0, size, xmalloc(size + 1)};
    return span_read(&record->body, entry->value.in_index, size);
}

static int read_leaf(struct index_record *record)
{
    TRY(read_column(record, &record->rows, COLUMN_SIZE));
    TRY(read_column(record, &record->rows, COLUMN_KIND));
    for (int column = COLUMN_FILE; column <= COLUMN_OFFSET; column++)
        VEC_EACH (row, &record->rows)
            if (row->cells[COLUMN_KIND])
                TRY(span_varint(&record->body, &row->cells[column]));
    VEC_EACH (row, &record->rows)
        TRY(add_entry(record, row));
    return 0;
}

static int read_node(struct index_record *record)
{
    uint64_t height;
    TRY(span_number(&record->body, 1, &height));
    if (height != record->link->height)
        return contradiction(record);
    TRY(read_names(record, &record->files, true));
    TRY(read_names(record, &record->rows, height > 0));
    if (height == 0)
        return read_leaf(record);
    TRY(read_places(record));
    VEC_EACH (row, &record->rows)
        TRY(add_child(record, row, height - 1));
    return 0;
}

static int read_manifest(struct index_record *record)
{
    struct span *body = &record->body;
    uint64_t kind, ignored, compression, height = 0;
    TRY(span_take(body, UUID_BYTES, NULL));
    TRY(span_varint(body, &kind));
    if (kind != 0)
        return fail_as(body->error, READ_UNCHECKED, "keeps its versions in numbered manifests");
    TRY(span_varint(body, &ignored)); /* the largest value in a node */
    TRY(span_varint(body, &ignored)); /* the largest node */
    TRY(span_take(body, 1, NULL));    /* the arity of the tree of versions */
    TRY(span_varint(body, &compression));
    TRY(span_take(body, compression ? 4 : 0, NULL)); /* its level */
    TRY(read_names(record, &record->files, true));
    TRY(read_row_count(record, &record->rows));
    if (!record->rows.count)
        return contradiction(record);
    TRY(read_column(record, &record->rows, COLUMN_KIND)); /* the generations */
    for (size_t i = 0; i < record->rows.count; i++)
        TRY(span_number(body, 1, &height));
    TRY(read_places(record));
    const struct index_row *newest = &record->rows.items[record->rows.count - 1];
    bool is_empty = newest->cells[COLUMN_OFFSET] == UINT64_MAX;
    return is_empty ? 0 : add_child(record, newest, height);
}

static void free_rows(index_rows *rows)
{
    VEC_EACH (row, rows)
        free(row->name);
    VEC_FREE(rows);
}

/* A child is lower than its parent, and a height is one byte, which bounds the recursion. */
static int walk_record(struct index_walk *walk, const struct record_link *link, bool is_manifest)
{
    struct source decoded;
    struct index_record record = {walk, link};
    int result =
        open_record(walk, &link->place, is_manifest ? MANIFEST_MAGIC : NODE_MAGIC, &decoded);
    if (result == 0) {
        record.body = span_at(&decoded, 0, decoded.size, &walk->error);
        result = is_manifest ? read_manifest(&record) : read_node(&record);
        source_close(&decoded);
    }
    failure_add(walk->store->failures, result, link->place.file, NO_SHARD, &walk->error);
    free_rows(&record.files);
    free_rows(&record.rows);
    VEC_EACH (child, &record.children) {
        if (result == 0)
            result = walk_record(walk, child, false);
        stored_value_free(&child->place);
        free(child->base);
        free(child->key_prefix);
    }
    VEC_FREE(&record.children);
    return result;
}

int ocdbt_list(struct key_store *store)
{
    struct index_walk walk = {store, MAX_INDEX_BYTES};
    char *path = xasprintf("%smanifest.ocdbt", store->path), no_prefix[] = "";
    struct record_link manifest = {
        {path, 0, folder_file_size(store->folder, path)}, xstrdup(store->path), no_prefix};
    int result = walk_record(&walk, &manifest, true);
    free(manifest.base);
    free(path);
    return result;
}
