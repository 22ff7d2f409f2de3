/* SINGA. A file is one BlobProtos message: lists of versions, names and blobs, matched by position.
 */
#include "sim/inspect/format.h"
#include "sim/inspect/layout/layout.h"
#include "sim/inspect/layout/protobuf.h"

enum { BLOBS_ID = 2, BLOBS_VERSION = 3, BLOBS_NAME = 4, BLOBS_BLOB = 5 };
enum { BLOB_SHAPE = 1, BLOB_DATA = 2 };

struct lists {
    VEC(int32_t) versions;
    struct buffer name;
    size_t first, names, blobs; /* `first` is the place of this file's first tensor */
};

static int read_blob(struct span message, struct found_tensor *tensor)
{
    uint64_t size = 0;
    while (message.at < message.end && tensor->shape.count <= MAX_DIMENSIONS) {
        struct proto_field field;
        TRY(proto_next(&message, &field));
        if (field.number == BLOB_SHAPE)
            VEC_PUSH(&tensor->shape, (int32_t)field.value);
        else if (field.number == BLOB_DATA)
            size += field.bytes.end - field.bytes.at;
    }
    return native_check_size(tensor, sizeof(float), size, message.error);
}

static int read_lists(struct native_shard *shard, struct lists *lists)
{
    struct found_checkpoint *checkpoint = shard->checkpoint;
    while (shard->bytes.at < shard->bytes.end) {
        struct proto_field field;
        TRY(proto_next(&shard->bytes, &field));
        if (field.number == BLOBS_VERSION && !field.delimited) {
            VEC_PUSH(&lists->versions, (int32_t)field.value);
        } else if (field.number == BLOBS_NAME && lists->names < lists->versions.count) {
            TRY(proto_text(&field, &lists->name));
            int64_t version = lists->versions.items[lists->names++];
            tensor_add(checkpoint, buffer_text(&lists->name), "F32")->version = version;
            shard->version = version > shard->version ? version : shard->version;
        } else if (field.number == BLOBS_BLOB && lists->blobs < lists->names) {
            TRY(read_blob(field.bytes, &checkpoint->tensors.items[lists->first + lists->blobs++]));
        } else if (field.number != BLOBS_ID) {
            return fail(shard->bytes.error, "is not a list of SINGA parameters");
        }
    }
    if (lists->blobs < lists->versions.count)
        return damaged(shard->bytes.error, FOUND_TRUNCATED,
                       "is cut short: it has the values of %zu of its %zu parameters", lists->blobs,
                       lists->versions.count);
    return 0;
}

int singa_read_blobs(struct native_shard *shard)
{
    struct lists lists = {.first = shard->checkpoint->tensors.count};
    int result = read_lists(shard, &lists);
    VEC_FREE(&lists.versions);
    buffer_free(&lists.name);
    return result;
}

/* Every file holds its parameters' versions. */
static bool must_change(struct folder *folder, const char *path)
{
    (void)folder;
    (void)path;
    return true;
}

static const struct native_format files = {singa_read_blobs, .must_change = must_change};

static bool recognise(struct folder *folder)
{
    return layout_recognise(folder, preset_protocol("singa"), BY_ANYONE);
}

static void examine(struct survey *survey)
{
    layout_examine(survey, preset_protocol("singa"), &files);
}

static const struct inspect_format singa = {
    .name = "singa",
    .system = "SINGA",
    .rank = 30,
    .recognise = recognise,
    .examine = examine,
    .preset = "singa",
};
REGISTER_FORMAT(singa)
