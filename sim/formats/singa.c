/* SINGA. A file is one BlobProtos message: lists of versions, names and blobs, matched by position.
 */
#include "sim/formats/format.h"
#include "sim/formats/protobuf.h"

enum { BLOBS_ID = 2, BLOBS_VERSION = 3, BLOBS_NAME = 4, BLOBS_BLOB = 5 };
enum { BLOB_SHAPE = 1, BLOB_DATA = 2 };

struct lists {
    VEC(int32_t) versions;
    struct buffer name;
    size_t first, names, blobs; /* `first` is the place of this file's first tensor */
};

static int read_blob(struct span message, const char *path, struct part *tensor)
{
    uint64_t size = 0;
    while (message.at < message.end && tensor->shape.count <= MAX_DIMENSIONS) {
        struct proto_field field;
        TRY(proto_next(&message, &field));
        if (field.number == BLOB_SHAPE)
            VEC_PUSH(&tensor->shape, (int32_t)field.value);
        else if (field.number == BLOB_DATA)
            size += field.bytes.end - field.bytes.at;
        if (field.number == BLOB_DATA && !tensor->pieces.count)
            VEC_PUSH(&tensor->pieces, {xstrdup(path), field.bytes.at, size});
    }
    return part_check_size(tensor, sizeof(float), size, message.error);
}

static int read_lists(struct reader *reader, struct lists *lists)
{
    part_list *parts = &reader->contents->parts;
    while (reader->bytes.at < reader->bytes.end) {
        struct proto_field field;
        TRY(proto_next(&reader->bytes, &field));
        if (field.number == BLOBS_VERSION && !field.delimited) {
            VEC_PUSH(&lists->versions, (int32_t)field.value);
        } else if (field.number == BLOBS_NAME && lists->names < lists->versions.count) {
            TRY(proto_text(&field, &lists->name));
            int64_t version = lists->versions.items[lists->names++];
            part_add_tensor(parts, buffer_text(&lists->name), "F32")->version = version;
            reader->contents->stamp.step =
                version > reader->contents->stamp.step ? version : reader->contents->stamp.step;
        } else if (field.number == BLOBS_BLOB && lists->blobs < lists->names) {
            TRY(read_blob(field.bytes, reader->path, &parts->items[lists->first + lists->blobs++]));
        } else if (field.number != BLOBS_ID) {
            return fail(reader->bytes.error, "is not a list of SINGA parameters");
        }
    }
    if (lists->blobs < lists->versions.count)
        return fail_as(reader->bytes.error, READ_TRUNCATED,
                       "is cut short: it has the values of %zu of its %zu parameters", lists->blobs,
                       lists->versions.count);
    return 0;
}

static int read_blobs(struct reader *reader)
{
    struct lists lists = {.first = reader->contents->parts.count};
    int result = read_lists(reader, &lists);
    VEC_FREE(&lists.versions);
    buffer_free(&lists.name);
    return result;
}

/* SINGA's first versions add ".bin" to the name, and its releases do not. */
static bool recognise(struct folder *folder, const char *path)
{
    (void)folder;
    const char *at = strstr(path_last_name(path), "step");
    if (!at)
        return false;
    at += strlen("step");
    if (take_number(&at) < 0 || !starts_with(at, "-worker"))
        return false;
    at += strlen("-worker");
    return take_number(&at) >= 0 && (!*at || strcmp(at, ".bin") == 0);
}

const struct file_format singa_format = {"singa", .rank = 20, .recognise = recognise,
                                         .read = read_blobs};
REGISTER_FORMAT(singa_format)
