#include "runtime/checkpoint/shard_file.h"

#include <inttypes.h>

#include "runtime/io/cursor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tensors are stored as they lie in memory");

const char *const shard_item_names[8] = {"dense", "tables",   "optimizer", "versions",
                                         "step",  "schedule", "data",      "generator"};
const char *const shard_optimizer_names[4] = {[OPTIMIZER_SGD] = "sgd",
                                              [OPTIMIZER_MOMENTUM] = "momentum",
                                              [OPTIMIZER_ADAGRAD] = "adagrad",
                                              [OPTIMIZER_ADAM] = "adam"};

const char *shard_key(struct buffer *scratch, const char *name, const char *part)
{
    scratch->size = 0;
    buffer_add(scratch, name, strlen(name));
    buffer_add(scratch, ":", 1);
    buffer_add(scratch, part, strlen(part));
    return buffer_text(scratch);
}

static int header_damage(int64_t result, struct error *error)
{
    if (result == SAFETENSORS_TRUNCATED)
        error_format(error, "truncated: %s", error->text); /* one origin, wherever it was cut */
    return LOAD_DAMAGED;
}

static int read_header(struct shard_file *file, const struct file_sum *expected, int64_t *end,
                       struct error *error)
{
    int result =
        files_read_start(file->files, file->handle, SMALL_SHARD, &file->start, &file->size);
    if (result < 0)
        return load_failure_from_errno(result, error);
    if (expected && expected->size != file->size)
        return fail(error, "%s: it has %" PRId64 " bytes, and the manifest says %" PRId64,
                    file->size < expected->size ? "truncated or replaced" : "replaced or extended",
                    file->size, expected->size);
    *end = safetensors_header_end(file->start.data, file->size, error);
    if (*end < 0)
        return header_damage(*end, error);
    int64_t have = file->start.size;
    if (*end <= have)
        return 0;
    struct piece rest = {buffer_extend(&file->start, *end - have), *end - have};
    result = file->files->read(file->files, file->handle, &(struct transfer){have, &rest, 1});
    return result < 0 ? load_failure_from_errno(result, error) : 0;
}

static int parse_items(struct shard_file *file, struct error *error)
{
    const char *list = safetensors_metadata(&file->header, "state");
    if (!list)
        return fail(error, "state is missing");
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        size_t bit = 0;
        while (bit < COUNT_OF(shard_item_names) &&
               (strlen(shard_item_names[bit]) != length ||
                memcmp(shard_item_names[bit], list, length) != 0))
            bit++;
        if (bit == COUNT_OF(shard_item_names))
            return fail(error, "state lists an unknown item");
        file->items |= 1U << bit;
    }
    return 0;
}

static int parse_metadata(struct shard_file *file, struct error *error)
{
    const json_t *metadata = file->header.metadata;
    int result = field_format(metadata, &file->label.parent, error);
    if (result < 0)
        return result;
    int64_t shard;
    int64_t shards;
    if (field_count(metadata, "run", INT64_MIN, INT64_MAX, &file->label.run, error) < 0 ||
        field_count(metadata, "sequence", INT64_MIN, INT64_MAX - 1, &file->label.sequence, error) <
            0 ||
        field_count(metadata, "shard", 0, INT32_MAX, &shard, error) < 0 ||
        field_count(metadata, "shards", 0, INT32_MAX, &shards, error) < 0 ||
        parse_items(file, error) < 0)
        return LOAD_DAMAGED;
    file->label.shard = shard;
    file->label.shards = shards;
    return field_progress(metadata, file->items, &file->progress, error);
}

static void skip_everything(struct shard_file *file)
{
    for (size_t i = 0; i < file->header.tensors.count; i++)
        file->pieces[i] = (struct piece){.size = file->header.tensors.items[i].size, .skip = true};
}

int shard_file_open(struct shard_file *file, struct files *files, const char *path, bool verify,
                    const struct file_sum *expected, struct error *error)
{
    *file = (struct shard_file){files, files->open(files, path, FILE_READ)};
    if (file->handle < 0)
        return load_failure_from_errno(file->handle, error);
    int64_t end = 0;
    int result = read_header(file, expected, &end, error);
    if (result < 0)
        return result;
    uint64_t checksum = 0;
    file->sealed = seal_holds(file->start.data + SAFETENSORS_PREFIX, end - SAFETENSORS_PREFIX,
                              SHARD_OPENING, &checksum);
    if ((verify || expected) && !file->sealed)
        return fail(error, "corrupt: the header does not match its checksum");
    if (expected && expected->checksum != checksum)
        return fail(error, "from another save: its checksum is not the one in the manifest");
    result = safetensors_parse(file->start.data, file->size, &file->header, error);
    if (result < 0)
        return header_damage(result, error);
    file->pieces = xcalloc(file->header.tensors.count + 1, sizeof *file->pieces);
    skip_everything(file);
    return parse_metadata(file, error);
}

void shard_file_want(struct shard_file *file, const struct safetensor *tensor, void *data,
                     const struct sink *sink)
{
    file->pieces[tensor - file->header.tensors.items] =
        (struct piece){data, tensor->size, false, sink};
}

static int check_tensors(struct shard_file *file, const uint64_t *checksums, struct error *error)
{
    for (size_t i = 0; i < file->header.tensors.count; i++) {
        if (file->pieces[i].skip)
            continue;
        const char *name = file->header.tensors.items[i].name;
        uint64_t stored;
        if (field_bits(file->header.metadata, shard_key(&file->key, name, "checksum"), &stored,
                       error) < 0)
            return LOAD_DAMAGED;
        if (stored != checksums[i])
            return fail(error, "corrupt: tensor %s does not match its checksum", name);
    }
    return 0;
}

int shard_file_fetch(struct shard_file *file, bool verify, struct error *error)
{
    size_t count = file->header.tensors.count;
    AUTO_FREE uint64_t *checksums = verify ? xcalloc(count + 1, sizeof *checksums) : NULL;
    struct transfer transfer = {file->header.data_offset, file->pieces, count, checksums,
                                .pager = file->pager};
    int result = 0;
    if ((int64_t)file->start.size == file->size || cursor_start(&transfer).piece == count)
        transfer_from_memory(&transfer, file->start.data);
    else
        result = file->files->read(file->files, file->handle, &transfer);
    if (result < 0)
        result = load_failure_from_errno(result, error);
    else if (verify)
        result = check_tensors(file, checksums, error);
    skip_everything(file);
    return result;
}

int shard_file_close(struct shard_file *file, const char *path, int result,
                     struct shard_summary *summary, struct error *error)
{
    int closed = file->handle < 0 ? 0 : file->files->close(file->files, file->handle);
    if (result == 0 && closed < 0)
        result = load_failure_from_errno(closed, error);
    /* If the header is damaged, what it says of shapes or of the format cannot be trusted. */
    if (result == LOAD_UNUSABLE && !file->sealed)
        result = LOAD_DAMAGED;
    if (result < 0)
        error_prepend(error, "%s", path);
    if (summary && (result == 0 || result == LOAD_NEEDS_PARENT))
        *summary = (struct shard_summary){file->label,
                                          file->items & STATE_STEP ? file->progress.step : -1};
    safetensors_free(&file->header);
    buffer_free(&file->start);
    buffer_free(&file->key);
    free(file->pieces);
    return result;
}

int shard_peek(struct files *files, const char *path, struct shard_summary *summary,
               struct error *error)
{
    struct shard_file file;
    int result = shard_file_open(&file, files, path, true, NULL, error);
    return shard_file_close(&file, path, result, summary, error);
}
