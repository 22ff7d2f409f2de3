/* A data file is archives of torch.save's, end to end. PyTorch's loader ignores their CRCs. */
#include <inttypes.h>
#include <sys/param.h>

#include "sim/formats/dcp/dcp.h"
#include "sim/formats/dcp/save.h"
#include "sim/formats/dcp/zstd.h"
#include "sim/formats/slices.h"
#include "sim/formats/torch/pickle.h"

/* An archive is read from both ends, while the file streams only forwards. So a small one is copied
 * out of the stream, and a large one's ends are asked for this many items ahead. */
#define MAX_COPIED_BYTES (4 << 20)
#define ITEMS_AHEAD 3

struct data_file {
    struct reader *reader;
    struct source source;
    struct buffer copy;
    struct error error;
};

static int compare_places(const void *left, const void *right)
{
    const struct dcp_value *a = left, *b = right;
    int order = strverscmp(a->path, b->path);
    return order ? order
                 : (a->item->offset > b->item->offset) - (a->item->offset < b->item->offset);
}

static int check_chunk(const struct dcp_value *value, struct error *error)
{
    const struct dcp_item *item = value->item;
    const struct part *tensor = value->parts.items;
    if (!value->parts.count || tensor->kind != PART_TENSOR)
        return fail(error, "holds no tensor");
    if (dimensions_compare(&tensor->shape, &item->extent) != 0)
        return fail(error, "holds another shape than the metadata says");
    if (*item->entry->dtype && strcmp(tensor->dtype, item->entry->dtype) != 0)
        return fail(error, "holds %s, not the %s that the metadata says", tensor->dtype,
                    item->entry->dtype);
    return 0;
}

/* Not so a sparse or quantized chunk, or one of a subclass of Tensor, which comes as several parts.
 * Loading ignores what a script attached to a chunk. PyTorch never deflates an archive. */
static bool is_plain(const struct dcp_value *value)
{
    const struct dcp_entry *entry = value->item->entry;
    VEC_EACH (part, &value->parts) {
        if (entry->is_tensor && part != value->parts.items &&
            !starts_with(part->name + strlen(entry->name),
                         *entry->name ? "/attributes" : "attributes"))
            return false;
        VEC_EACH (piece, &part->pieces)
            if (piece->decode)
                return false;
    }
    return true;
}

static int read_archive(struct data_file *file, struct source *archive, struct dcp_value *value)
{
    const struct dcp_item *item = value->item;
    struct contents *all = file->reader->contents, own = {0};
    struct reader request = {file->reader->folder, value->path, .contents = &own,
                             .bytes = span_at(archive, 0, archive->size, &file->error)};
    int result = torch_read_zip(&request, archive, item->entry->name);
    value->parts = own.parts;
    own.parts = (part_list){0};
    if (result == 0 && !is_plain(value))
        failure_add(&own.unlisted, READ_UNCHECKED, value->path, NO_SHARD,
                    &(struct error){"holds a value in a form that cannot be listed"});
    if (result == 0 && item->entry->is_tensor && !own.unlisted.count)
        result = check_chunk(value, &file->error);
    if (result < 0 || own.unlisted.count)
        parts_free(&value->parts);
    if (result == 0)
        VEC_EACH (failure, &own.unlisted) {
            error_format(&file->error, "%s ('%s')", failure->detail, item->entry->key);
            failure_add(&all->unlisted, failure->result, value->path, NO_SHARD, &file->error);
        }
    all->unchecksummed |= own.unchecksummed;
    contents_free(&own);
    return result;
}

/* Pieces say where they lie in the archive, if that was read from a copy or decompressed. */
static void place_pieces(struct dcp_value *value)
{
    const struct dcp_item *item = value->item;
    VEC_EACH (part, &value->parts) {
        VEC_EACH (piece, &part->pieces) {
            if (piece->held)
                continue;
            if (item->zstd)
                zstd_adopt_piece(piece, item->offset, item->size);
            else
                piece->offset += item->offset;
        }
    }
}

static int read_item(struct data_file *file, struct dcp_value *value)
{
    const struct dcp_item *item = value->item;
    struct span stored = span_at(&file->source, item->offset, item->size, &file->error);
    struct source archive = source_range(&file->source, item->offset, item->size);
    bool in_place = !item->zstd && item->size > MAX_COPIED_BYTES;
    int result = 0;
    if (in_place) {
        result = source_hold_before(&file->source, stored.end, &file->error);
    } else if (item->zstd) {
        result = zstd_source_open(&archive, stored);
    } else {
        file->copy.size = 0;
        result = span_read_rest(&stored, MAX_COPIED_BYTES, &file->copy);
        archive = source_of_bytes(file->copy.data, file->copy.size);
    }
    if (result == 0)
        result = read_archive(file, &archive, value);
    if (!in_place)
        place_pieces(value);
    source_close(&archive);
    /* The file is long enough, so an archive without its end is not cut short but overwritten. */
    if (result == READ_TRUNCATED)
        return fail(&file->error, "has no whole archive");
    return result;
}

static void announce_ends(struct source *source, const struct dcp_item *item)
{
    if (item->zstd || item->size <= MAX_COPIED_BYTES)
        return;
    source_announce(source, item->offset);
    source_announce(source, item->offset + item->size - SOURCE_WINDOW_BYTES);
}

static int check_room(const struct dcp_value *values, size_t count, uint64_t size,
                      struct error *error)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        /* Else small metadata could have one large file read any number of times. */
        if (values[i].item->offset < needed)
            return fail(error, "has '%s' on top of another value, by its metadata",
                        values[i].item->entry->key);
        needed = values[i].item->offset + values[i].item->size;
    }
    if (size < needed)
        return fail_as(error, READ_TRUNCATED, "%s: it has %" PRIu64 " of %" PRIu64 " bytes",
                       size ? "is cut short" : "is empty", size, needed);
    return 0;
}

static int read_all_items(struct data_file *file, struct dcp_value *values, size_t count)
{
    TRY(check_room(values, count, file->source.size, &file->error));
    source_stream(&file->source);
    struct error worst;
    int outcome = 0;
    size_t bad = 0, announced = 0;
    for (size_t i = 0; i < count; i++) {
        for (; announced < MIN(count, i + ITEMS_AHEAD); announced++)
            announce_ends(&file->source, values[announced].item);
        int result = read_item(file, &values[i]);
        if (result < 0 && (!bad++ || (read_found_damage(result) && !read_found_damage(outcome))))
            outcome = fail_as(&worst, result, "%s, where '%s' starts at byte %" PRIu64,
                              file->error.text, values[i].item->entry->key, values[i].item->offset);
    }
    if (bad > 1)
        return fail_as(&file->error, outcome, "%s; %zu more of its %zu items fail too", worst.text,
                       bad - 1, count);
    return bad ? fail_as(&file->error, outcome, "%s", worst.text) : 0;
}

static void read_data_file(struct reader *reader, struct dcp_value *values, size_t count)
{
    struct contents *contents = reader->contents;
    struct data_file file = {reader};
    int result = source_open(&file.source, reader->folder, values->path, &file.error);
    if (result == 0) {
        contents->size += file.source.size;
        result = read_all_items(&file, values, count);
        source_close(&file.source);
    }
    failure_add(&contents->failures, result, values->path, dcp_rank(values->path), &file.error);
    VEC_PUSH(&contents->claimed, xstrdup(values->path));
    contents->stamp.shards++;
    buffer_free(&file.copy);
}

void dcp_read_items(struct reader *reader, dcp_values *values)
{
    VEC_SORT(values, compare_places);
    for (size_t first = 0, end = 0; first < values->count; first = end) {
        while (end < values->count &&
               strcmp(values->items[end].path, values->items[first].path) == 0)
            end++;
        read_data_file(reader, values->items + first, end - first);
    }
}
