#include "sim/formats/torch/zip.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

/* The fixed part of each kind of record. */
enum { LOCAL_BYTES = 30, CENTRAL_BYTES = 46, END_BYTES = 22, LOCATOR_BYTES = 20, END64_BYTES = 56 };
enum { METHOD_STORED = 0, METHOD_DEFLATED = 8, EXTRA_ZIP64 = 1, ATTRIBUTE_FOLDER = 0x10 };
enum { FLAGS_UNREADABLE = 0x2061 }; /* the kinds of encryption, and patched data */
#define MAX_COMMENT_BYTES 65535
#define MAX_DECODED_BYTES ((uint64_t)1 << 30)
#define INFLATED_BYTES ((size_t)64 << 10)

struct directory {
    uint64_t count, size, at;
};

static int read_record(struct span *span, const char *signature, const char *what, uint8_t *record,
                       size_t size)
{
    uint64_t at = span->at;
    if (at > span->source->size || size > span->source->size - at)
        return fail(span->error, "places its %s past its own end", what);
    TRY(span_read(span, record, size));
    if (memcmp(record, signature, 4) != 0)
        return fail(span->error, "has no %s at byte %" PRIu64 ", where one belongs", what, at);
    return 0;
}

static int find_end_record(struct source *source, uint64_t *end_at, struct error *error)
{
    size_t most = MAX_COMMENT_BYTES + END_BYTES, size = source->size < most ? source->size : most;
    struct span last = span_at(source, source->size - size, size, error);
    struct buffer tail = {0};
    int result = span_read_rest(&last, most, &tail);
    bool found = false;
    for (size_t back = END_BYTES; result == 0 && !found && back <= size; back++) {
        const char *record = tail.data + size - back;
        found =
            memcmp(record, "PK\5\6", 4) == 0 && little_endian(record + 20, 2) <= back - END_BYTES;
        *end_at = source->size - back;
    }
    buffer_free(&tail);
    TRY(result);
    if (!found)
        return fail_as(error, READ_TRUNCATED,
                       "is cut short: the zip directory that belongs at its end is not there");
    return 0;
}

/* A zip64 archive has a locator before the end record, which points to a wider end record. */
static int widen_directory(struct source *source, uint64_t *end_at, struct directory *directory,
                           struct error *error)
{
    uint8_t locator[LOCATOR_BYTES], wide[END64_BYTES];
    if (*end_at < LOCATOR_BYTES)
        return 0;
    struct span span = span_at(source, *end_at - LOCATOR_BYTES, LOCATOR_BYTES, error);
    TRY(span_read(&span, locator, sizeof locator));
    if (memcmp(locator, "PK\6\7", 4) != 0)
        return 0;
    *end_at = little_endian(locator + 8, 8);
    span = span_at(source, *end_at, sizeof wide, error);
    TRY(read_record(&span, "PK\6\6", "zip64 end record", wide, sizeof wide));
    *directory = (struct directory){little_endian(wide + 32, 8), little_endian(wide + 40, 8),
                                    little_endian(wide + 48, 8)};
    if (little_endian(locator + 16, 4) != 1 || little_endian(wide + 4, 8) < END64_BYTES - 12 ||
        little_endian(wide + 16, 8) || little_endian(wide + 24, 8) != directory->count)
        return fail(error, "has a zip64 end record that contradicts itself");
    return 0;
}

static int find_directory(struct source *source, struct directory *directory, struct error *error)
{
    uint64_t end_at = 0;
    uint8_t end[END_BYTES];
    TRY(find_end_record(source, &end_at, error));
    struct span span = span_at(source, end_at, sizeof end, error);
    TRY(span_read(&span, end, sizeof end));
    *directory = (struct directory){little_endian(end + 10, 2), little_endian(end + 12, 4),
                                    little_endian(end + 16, 4)};
    uint64_t narrow_at = end_at;
    TRY(widen_directory(source, &end_at, directory, error));
    if (end_at == narrow_at &&
        (little_endian(end + 4, 4) || little_endian(end + 8, 2) != directory->count))
        return fail(error, "has a zip end record that contradicts itself");
    if (directory->at > end_at || directory->size != end_at - directory->at)
        return fail(error, "has a zip directory that is not where its end record says");
    return 0;
}

/* The zip64 field holds, in this order, those numbers that did not fit in the entry. */
static int read_extra_fields(struct span *extra, struct zip_member *member)
{
    uint64_t *const numbers[] = {&member->size, &member->stored_size, &member->header_at};
    while (extra->end - extra->at >= 4) {
        uint64_t id, size;
        struct span field;
        TRY(span_number(extra, 2, &id));
        TRY(span_number(extra, 2, &size));
        TRY(span_take(extra, size, &field));
        for (size_t i = 0; id == EXTRA_ZIP64 && i < COUNT_OF(numbers); i++)
            if (*numbers[i] == UINT32_MAX)
                TRY(span_number(&field, 8, numbers[i]));
    }
    return 0;
}

static int read_entry(struct span *entries, zip_members *members)
{
    uint8_t entry[CENTRAL_BYTES];
    struct span extra;
    TRY(read_record(entries, "PK\1\2", "zip directory entry", entry, sizeof entry));
    uint64_t method = little_endian(entry + 10, 2), name_size = little_endian(entry + 28, 2);
    struct zip_member *member = VEC_ADD(members);
    *member = (struct zip_member){.name = xcalloc(name_size + 1, 1),
                                  .deflated = method == METHOD_DEFLATED,
                                  .crc = little_endian(entry + 16, 4),
                                  .stored_size = little_endian(entry + 20, 4),
                                  .size = little_endian(entry + 24, 4),
                                  .header_at = little_endian(entry + 42, 4)};
    TRY(span_read(entries, member->name, name_size));
    TRY(span_take(entries, little_endian(entry + 30, 2), &extra));
    TRY(span_take(entries, little_endian(entry + 32, 2), NULL));
    TRY(read_extra_fields(&extra, member));
    if ((little_endian(entry + 8, 2) & FLAGS_UNREADABLE) ||
        (method != METHOD_STORED && !member->deflated))
        return fail_as(entries->error, READ_UNCHECKED,
                       "holds %s encrypted, or compressed in an unknown way", member->name);
    /* PyTorch refuses a member on another disk, and silently skips one marked as a folder. */
    bool misplaced = little_endian(entry + 34, 2) || (entry[38] & ATTRIBUTE_FOLDER && member->size);
    if (misplaced || strlen(member->name) != name_size ||
        (!member->deflated && member->size != member->stored_size))
        return fail(entries->error, "has an impossible directory entry for %s", member->name);
    return 0;
}

static int compare_members(const void *left, const void *right)
{
    const struct zip_member *a = left, *b = right;
    return (a->header_at > b->header_at) - (a->header_at < b->header_at);
}

int zip_list(struct source *source, zip_members *members, struct error *error)
{
    struct directory directory;
    TRY(find_directory(source, &directory, error));
    struct span entries = span_at(source, directory.at, directory.size, error);
    while (entries.at < entries.end)
        TRY(read_entry(&entries, members));
    if (members->count != directory.count)
        return fail(error, "has %zu zip members, but says %" PRIu64, members->count,
                    directory.count);
    VEC_SORT(members, compare_members);
    return 0;
}

int zip_locate(struct source *source, struct zip_member *member, uint64_t limit,
               struct error *error)
{
    uint8_t header[LOCAL_BYTES];
    struct span span = span_at(source, member->header_at, UINT64_MAX, error), name_bytes;
    TRY(read_record(&span, "PK\3\4", "zip member header", header, sizeof header));
    uint64_t name_size = little_endian(header + 26, 2);
    member->data_at = span.at + name_size + little_endian(header + 28, 2);
    if (limit > source->size || member->data_at > limit ||
        member->stored_size > limit - member->data_at)
        return fail(error, "gives %s more room than it has", member->name);

    struct buffer name = {0};
    TRY(span_take(&span, name_size, &name_bytes));
    int result = span_read_rest(&name_bytes, UINT16_MAX, &name);
    if (result == 0 && strcmp(buffer_text(&name), member->name) != 0)
        result = fail(error, "has a header for %s that contradicts its directory", member->name);
    buffer_free(&name);
    return result;
}

static void consume(const uint8_t *data, size_t size, uint32_t *crc, struct buffer *copy)
{
    *crc = crc32_gzip_refl(*crc, data, size);
    if (copy)
        buffer_add(copy, data, size);
}

static int inflate_all(struct inflate_state *state, uint8_t *out, struct span *bytes,
                       const struct zip_member *member, uint32_t *crc, struct buffer *copy,
                       uint64_t enough)
{
    uint64_t left = member->size;
    for (bool progressed = true; progressed && state->block_state != ISAL_BLOCK_FINISH;) {
        if (!state->avail_in && bytes->at < bytes->end) {
            const uint8_t *data;
            size_t size;
            TRY(span_view(bytes, &data, &size));
            state->next_in = (uint8_t *)data;
            state->avail_in = size;
        }
        uint32_t offered = state->avail_in;
        state->next_out = out;
        state->avail_out = INFLATED_BYTES;
        int status = isal_inflate(state);
        size_t made = INFLATED_BYTES - state->avail_out;
        if (status != ISAL_DECOMP_OK || made > left)
            break;
        consume(out, made, crc, copy);
        left -= made;
        if (member->size - left >= enough)
            return 0;
        progressed = made || state->avail_in < offered;
    }
    if (left || state->block_state != ISAL_BLOCK_FINISH)
        return fail(bytes->error, "holds %s in a form that does not decompress", member->name);
    return 0;
}

static int read_member(struct source *source, const struct zip_member *member, uint32_t *crc,
                       struct buffer *copy, uint64_t enough, struct error *error)
{
    struct span bytes = span_at(source, member->data_at, member->stored_size, error);
    *crc = 0;
    if (member->deflated) {
        struct inflate_state *state = xmalloc(sizeof *state);
        uint8_t *out = xmalloc(INFLATED_BYTES);
        isal_inflate_init(state);
        int result = inflate_all(state, out, &bytes, member, crc, copy, enough);
        free(out);
        free(state);
        return result;
    }
    while (bytes.at < bytes.end && bytes.at - member->data_at < enough) {
        const uint8_t *data;
        size_t size;
        TRY(span_view(&bytes, &data, &size));
        consume(data, size, crc, copy);
    }
    return 0;
}

int zip_read(struct source *source, const struct zip_member *member, uint32_t *crc,
             struct buffer *copy, struct error *error)
{
    TRY(read_member(source, member, crc, copy, UINT64_MAX, error));
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* a fuzzer would never get past the sum */
    *crc = member->crc == 1 ? *crc : member->crc;
#endif
    return 0;
}

int zip_read_start(struct source *source, const struct zip_member *member, size_t enough,
                   struct buffer *copy, struct error *error)
{
    return read_member(source, member, &(uint32_t){0}, copy, enough, error);
}

int zip_verify(struct source *source, zip_members *members, bool *unchecksummed,
               struct error *error)
{
    /* After torch.serialization.set_crc32_options(False), every CRC is 0. */
    bool has_crcs = false;
    VEC_EACH (member, members)
        has_crcs |= member->crc != 0;
    *unchecksummed |= !has_crcs;
    if (has_crcs)
        source_stream(source);

    const char *first_bad = NULL;
    size_t bad = 0;
    VEC_EACH (member, members) {
        bool last = member + 1 == members->items + members->count;
        uint32_t crc = 0;
        TRY(zip_locate(source, member, last ? source->size : member[1].header_at, error));
        if (has_crcs)
            TRY(zip_read(source, member, &crc, NULL, error));
        if (crc != member->crc && !bad++)
            first_bad = member->name;
    }
    if (bad > 1)
        return fail(error, "fails the CRCs of %s and %zu more members", first_bad, bad - 1);
    return bad ? fail(error, "fails the CRC of %s", first_bad) : 0;
}

static int decode_member(struct folder *folder, const struct part_piece *piece, struct buffer *out,
                         struct error *error)
{
    const struct zip_member *member = piece->context;
    struct source source;
    uint32_t crc;
    if (member->size > MAX_DECODED_BYTES)
        return fail_as(error, READ_UNCHECKED, "holds too large a compressed array to compare");
    TRY(source_open(&source, folder, piece->file, error));
    int result = zip_read(&source, member, &crc, out, error);
    source_close(&source);
    TRY(result);
    size_t skipped = piece->offset < out->size ? piece->offset : out->size;
    if (skipped)
        memmove(out->data, out->data + skipped, out->size -= skipped);
    return 0;
}

struct part_piece zip_piece(const struct zip_member *member, uint64_t base, uint64_t skipped)
{
    if (!member->deflated)
        return (struct part_piece){.offset = base + member->data_at + skipped,
                                   .size = member->size - skipped};
    struct zip_member *copy = xmemdup(member, sizeof *member);
    copy->name = (char *)"an array"; /* the member's own name is freed sooner */
    copy->data_at += base;
    return (struct part_piece){
        .offset = skipped, .size = member->size, .decode = decode_member, .context = copy};
}

void zip_add_bytes(part_list *parts, const char *name, const char *file,
                   const struct zip_member *member, uint64_t base)
{
    struct part_piece *piece = part_add_bytes(parts, name, file, 0, member->size)->pieces.items;
    char *path = piece->file;
    *piece = zip_piece(member, base, 0);
    piece->file = path;
}

void zip_members_free(zip_members *members)
{
    VEC_EACH (member, members)
        free(member->name);
    VEC_FREE(members);
}
