/* A shard that ckptsim wrote, under any protocol, checked by the reader that a resume uses. */
#include "runtime/checkpoint/shard_file.h"
#include "sim/formats/confined.h"
#include "sim/formats/safetensors/header.h"

/* One changed byte does not hide that a file is ours. */
static bool recognise(struct folder *folder, const char *path)
{
    char start[128] = {0};
    /* The manifest beside the shards states its format in the same words. */
    if (ends_with(path, ".json") || source_peek(folder, path, start, sizeof start - 1) < 0)
        return false;
    const char *header = start + SAFETENSORS_PREFIX;
    /* Other writers, too, may begin with a checksum. */
    return memmem(start, sizeof start, "ckptsim_format", strlen("ckptsim_format")) ||
           (starts_with(header, SHARD_OPENING) && strstr(header, "\",\"run\":\""));
}

/* Slots and ids are named "<parameter>:<part>", and only a parameter has metadata of its own. */
static char *parameter_of(struct shard_file *file, const char *name)
{
    static const char *const keys[] = {"version", "optimizer_steps", "id_limit"};
    const char *colon = strrchr(name, ':');
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (safetensors_metadata(&file->header, shard_key(&file->key, name, keys[i])))
            colon = NULL;
    return colon ? xstrndup(name, colon - name) : xstrdup(name);
}

static bool are_ids_of(const struct safetensor *ids, const struct safetensor *rows)
{
    return strcmp(ids->dtype, "I64") == 0 && strcmp(rows->dtype, "F32") == 0 && ids->rank == 1 &&
           rows->rank == 2 && ids->shape[0] == rows->shape[0];
}

static int add_tensor(struct shard_file *file, const struct safetensor *stored,
                      struct reader *reader)
{
    char *parameter = parameter_of(file, stored->name);
    const struct safetensor *ids =
        safetensors_find(&file->header, shard_key(&file->key, parameter, "ids"));
    const char *version =
        safetensors_metadata(&file->header, shard_key(&file->key, parameter, "version"));
    free(parameter);
    if (ids == stored)
        return 0;
    if (ids && !are_ids_of(ids, stored))
        return fail(reader->bytes.error, "%s does not have one id for each row", stored->name);
    struct part *tensor = safetensors_add_tensor(reader, stored);
    tensor->version = version ? strtoll(version, NULL, 10) : NO_VERSION;
    tensor->is_table = tensor->pieces.items[0].has_ids = ids != NULL;
    tensor->pieces.items[0].ids_offset = ids ? ids->offset : 0;
    return 0;
}

struct progress_sink {
    struct sink sink;
    struct folder *folder;
    const char *path;
    uint64_t done, size;
};

static void take_bytes(const struct sink *sink, size_t at, const void *bytes, size_t size)
{
    struct progress_sink *progress = (struct progress_sink *)sink;
    (void)at;
    (void)bytes;
    folder_count_read(progress->folder, progress->path, size,
                      (double)progress->done / progress->size);
    progress->done += size;
}

static int verify(struct shard_file *file, struct reader *reader, uint64_t *checksum)
{
    struct progress_sink progress = {{take_bytes}, reader->folder, reader->path, 0, file->size};
    TRY(field_bits(file->header.metadata, "checksum", checksum, reader->bytes.error));
    VEC_EACH (stored, &file->header.tensors) {
        TRY(add_tensor(file, stored, reader));
        shard_file_want(file, stored, NULL, &progress.sink);
    }
    return shard_file_fetch(file, true, reader->bytes.error);
}

static int read_shard(struct reader *reader)
{
    struct error *error = reader->bytes.error;
    struct span header;
    TRY(safetensors_locate_header(reader->bytes, &header));
    struct confined files = confined_to(reader->folder);
    struct shard_file file;
    struct shard_summary summary;
    uint64_t checksum = 0;
    int result = shard_file_open(&file, &files.table, reader->path, true, NULL, error);
    bool misfit = result == LOAD_DAMAGED && file.sealed && !file.pieces;
    if (result == 0)
        result = verify(&file, reader, &checksum);
    result = shard_file_close(&file, reader->path, result, &summary, error);
    confined_close(&files);
    if (misfit) { /* The header is intact but does not fit the file, which may be cut short. */
        struct error cause;
        struct safetensors parsed = {0};
        int plain = safetensors_read_header(span_at(header.source, 0, header.source->size, &cause),
                                            &parsed);
        safetensors_free(&parsed);
        if (plain == READ_TRUNCATED)
            return fail_as(error, plain, "%s", cause.text);
    }
    if (result < 0)
        return restate_load_failure(result, reader->path, error);
    const struct shard_label *label = &summary.label;
    reader->contents->stamp = (struct save_stamp){summary.step < 0 ? NO_VERSION : summary.step,
                                                  label->run,
                                                  label->sequence,
                                                  label->shard,
                                                  label->shards,
                                                  checksum,
                                                  label->parent};
    return 0;
}

const struct file_format ckptsim_shard_format = {"ckptsim", .rank = 10, .read = read_shard,
                                                 .recognise = recognise, .has_checksums = true};
REGISTER_FORMAT(ckptsim_shard_format)
