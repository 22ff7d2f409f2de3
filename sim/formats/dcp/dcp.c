/* A save is data files and the metadata that lists their items, which is written last. That is one
 * file, or one for each rank if the ranks saved without talking to each other. */
#include "sim/formats/dcp/dcp.h"

#include <sys/param.h>

#include "sim/formats/dcp/save.h"

#define MAX_NAMED_RANKS 16 /* a file's name may claim any rank */

struct dcp_save {
    struct reader *reader;
    int base; /* the length of the folder's part in the reader's path */
    VEC(struct dcp_metadata) ranks;
    dcp_values values;
};

static int read_metadata_file(struct folder *folder, const char *path,
                              struct dcp_metadata *metadata, uint64_t *size, struct error *error)
{
    struct source source;
    TRY(source_open(&source, folder, path, error));
    *size += source.size;
    int result = source.size ? dcp_metadata_read(span_at(&source, 0, source.size, error), metadata)
                             : fail_as(error, READ_TRUNCATED, "is empty");
    source_close(&source);
    return result;
}

/* Nothing states the number of ranks, but each rank leaves files with its number. */
static int count_ranks(struct dcp_save *save, int *count)
{
    struct reader *reader = save->reader;
    char *path = xstrndup(reader->path, save->base);
    strings names = {0};
    int result = dcp_list(reader->folder, path, &names, reader->bytes.error);
    VEC_EACH (name, &names)
        if (dcp_owns(*name))
            *count = MAX(*count, dcp_rank(*name) + 1);
    strings_free(&names);
    free(path);
    return result;
}

/* Gives whether all could be read. */
static bool read_other_ranks(struct dcp_save *save, int count)
{
    struct reader *reader = save->reader;
    struct contents *contents = reader->contents;
    int failed = 0;
    for (int rank = 1; rank < count && failed < MAX_NAMED_RANKS; rank++) {
        char *path = xasprintf("%.*s__%d.metadata", save->base, reader->path, rank);
        struct dcp_metadata *metadata = VEC_ADD(&save->ranks);
        struct error error;
        int result = read_metadata_file(reader->folder, path, metadata, &contents->size, &error);
        if (failure_add(&contents->failures, result, path, rank, &error) < 0)
            failed++;
        VEC_PUSH(&contents->claimed, path);
    }
    return !failed;
}

/* A tensor without chunks has no items. That is right only if it has no elements. */
static int list_empty_tensors(struct dcp_save *save)
{
    strings stored = {0};
    int result = 0;
    VEC_EACH (value, &save->values)
        VEC_PUSH(&stored, xstrdup(value->item->entry->key));
    names_sort_unique(&stored);
    VEC_EACH (entry, &save->ranks.items[0].entries) {
        uint64_t count;
        if (names_find(&stored, entry->key) >= 0)
            continue;
        struct part *tensor =
            part_add_tensor(&save->reader->contents->parts, entry->name, entry->dtype);
        VEC_EACH (size, &entry->shape)
            VEC_PUSH(&tensor->shape, *size);
        if (count_elements(entry->shape.items, entry->shape.count, &count) < 0 || count)
            result = fail_as(save->reader->bytes.error, READ_MISSING, "lists no chunk of '%s'",
                             entry->key);
    }
    strings_free(&stored);
    return result;
}

static int read_all(struct dcp_save *save)
{
    struct reader *reader = save->reader;
    int ranks = 1;
    TRY(dcp_metadata_read(reader->bytes, VEC_ADD(&save->ranks)));
    if (dcp_rank(reader->path) != NO_SHARD)
        TRY(count_ranks(save, &ranks));
    if (!read_other_ranks(save, ranks))
        return 0;
    for (int rank = 0; rank < ranks; rank++)
        VEC_EACH (item, &save->ranks.items[rank].items)
            VEC_PUSH(&save->values,
                     {item, rank, xasprintf("%.*s%s", save->base, reader->path, item->file)});
    dcp_read_items(reader, &save->values);
    TRY(dcp_join(reader, &save->values));
    return list_empty_tensors(save);
}

static int read_save(struct reader *reader)
{
    struct dcp_save save = {reader, (int)(path_last_name(reader->path) - reader->path)};
    int result = read_all(&save);
    VEC_EACH (value, &save.values) {
        parts_free(&value->parts);
        free(value->path);
    }
    VEC_EACH (metadata, &save.ranks)
        dcp_metadata_free(metadata);
    VEC_FREE(&save.values);
    VEC_FREE(&save.ranks);
    return result;
}

static bool changes_each_step(const char *key)
{
    return dcp_counts_steps(key) || strstr(key, "exp_avg") || strstr(key, "momentum_buffer");
}

bool dcp_must_change(struct folder *folder, const char *path)
{
    if (!dcp_is_data(path))
        return false;
    const char *name = path_last_name(path);
    char *file = xasprintf("%.*s.metadata", (int)(name - path), path);
    if (!folder_has(folder, file)) {
        free(file);
        file = xasprintf("%.*s__%d.metadata", (int)(name - path), path, dcp_rank(name));
    }
    struct dcp_metadata metadata = {0};
    struct error ignored; /* reading the save reports it */
    uint64_t size = 0;
    bool found = false;
    if (read_metadata_file(folder, file, &metadata, &size, &ignored) == 0)
        VEC_EACH (item, &metadata.items)
            found |= strcmp(item->file, name) == 0 && changes_each_step(item->entry->key);
    dcp_metadata_free(&metadata);
    free(file);
    return found;
}

/* Other programs have a .metadata too, so it takes the first bytes or the first rank's data. */
static bool recognise(struct folder *folder, const char *path)
{
    static const char module[] = "torch.distributed.checkpoint";
    const char *name = path_last_name(path);
    char first[256] = {0};
    if (strcmp(name, ".metadata") != 0 && strcmp(name, "__0.metadata") != 0)
        return false;
    char *data = xasprintf("%.*s__0_0.distcp", (int)(name - path), path);
    bool found = folder_has(folder, data) || (source_peek(folder, path, first, sizeof first) == 0 &&
                                              memmem(first, sizeof first, module, strlen(module)));
    free(data);
    return found;
}

const struct file_format dcp_format = {"dcp", .rank = 15, .recognise = recognise, .read = read_save,
                                       .has_checksums = true};
REGISTER_FORMAT(dcp_format)
