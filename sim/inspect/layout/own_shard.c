#include "sim/inspect/layout/own_shard.h"

#include "runtime/checkpoint/shard_file.h"
#include "sim/inspect/layout/confined.h"
#include "sim/inspect/source.h"
#include "sim/inspect/weights/safetensors.h"

bool own_shard_recognise(struct folder *folder, const char *path)
{
    char start[128] = {0};
    if (source_peek(folder, path, start, sizeof start - 1) < 0)
        return false;
    const char *header = start + SAFETENSORS_PREFIX;
    /* Other writers, too, may begin with a checksum. */
    return memmem(start, sizeof start, "ckptsim_format", strlen("ckptsim_format")) ||
           (starts_with(header, SHARD_OPENING) && strstr(header, "\",\"run\":\""));
}

int restate_load_failure(int failure, const char *path, struct error *error)
{
    const char *cause = error->text + (starts_with(error->text, path) ? strlen(path) + 2 : 0);
    if (failure != LOAD_DAMAGED)
        return damaged(error, FOUND_UNREADABLE, "was not checked: %s", cause);
    if (strcmp(cause, "empty") == 0)
        return damaged(error, FOUND_TRUNCATED, "is empty");
    if (starts_with(cause, "truncated: "))
        return damaged(error, FOUND_TRUNCATED, "is cut short%s", strchr(cause, ':'));
    return fail(error, "is %s%s", starts_with(cause, "corrupt") ? "" : "corrupt: ", cause);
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

static int add_tensor(struct shard_file *file, const struct safetensor *stored, const char *path,
                      const char *prefix, struct found_checkpoint *checkpoint, struct error *error)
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
        return fail(error, "%s does not have one id for each row", stored->name);
    struct found_tensor *tensor = safetensors_add_tensor(checkpoint, prefix, stored, path);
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

static int verify(struct shard_file *file, struct folder *folder, const char *path,
                  const char *prefix, struct found_checkpoint *checkpoint, struct error *error)
{
    struct progress_sink progress = {{take_bytes}, folder, path, 0, file->size};
    VEC_EACH (stored, &file->header.tensors) {
        TRY(add_tensor(file, stored, path, prefix, checkpoint, error));
        shard_file_want(file, stored, NULL, &progress.sink);
    }
    return shard_file_fetch(file, true, error);
}

int own_shard_examine(struct folder *folder, const char *path, const char *prefix,
                      struct found_checkpoint *checkpoint, struct own_shard *shard,
                      struct error *error)
{
    TRY(safetensors_check_length(folder, path, error));
    struct confined files = confined_to(folder);
    struct shard_file file;
    int result = shard_file_open(&file, &files.table, path, true, NULL, error);
    if (result == 0)
        result = field_bits(file.header.metadata, "checksum", &shard->sum.checksum, error);
    if (result == 0)
        result = verify(&file, folder, path, prefix, checkpoint, error);
    shard->sum.size = file.size;
    result = shard_file_close(&file, path, result, &shard->summary, error);
    confined_close(&files);
    return result < 0 ? restate_load_failure(result, path, error) : 0;
}
