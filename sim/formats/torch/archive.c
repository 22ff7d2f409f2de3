/* One file that torch.save wrote: a zip of a pickle and the tensors' storages. */
#include "sim/formats/torch/pickle.h"
#include "sim/formats/torch/zip.h"

#define MAX_INFLATED_PICKLE_BYTES (32 << 20)

enum first_bytes { STARTS_OTHERWISE, STARTS_AS_ZIP, STARTS_WITH_PICKLE, STARTS_AS_LEGACY };

static enum first_bytes read_start(struct folder *folder, const char *path)
{
    static const char legacy_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    char first[512] = "PK\3\4"; /* so a file cut within the signature still starts as a zip */
    if (source_peek(folder, path, first, sizeof first) < 0)
        return STARTS_AS_ZIP; /* reading the zip reports the failure */
    if (memcmp(first, "PK\3\4", 4) == 0)
        return memmem(first, sizeof first, "/data.pkl", 9) ? STARTS_WITH_PICKLE : STARTS_AS_ZIP;
    return memmem(first, 32, legacy_magic, strlen(legacy_magic)) ? STARTS_AS_LEGACY
                                                                 : STARTS_OTHERWISE;
}

bool torch_is_named(const char *path)
{
    const char *name = path_last_name(path);
    static const char *const suffixes[] = {".pt",     ".pth",     ".ckpt",
                                           ".pt.tar", ".pth.tar", ".distcp"};
    static const char *const stems[] = {"pytorch_model", "adapter_model", "optimizer", "scheduler",
                                        "training_args"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(name, suffixes[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strstr(name, stems[i]) && ends_with(name, ".bin"))
            return true;
    return ends_with(name, ".bin") && stated_step(name) != NO_STEP;
}

bool torch_has_magic(struct folder *folder, const char *path)
{
    enum first_bytes start = read_start(folder, path);
    return start == STARTS_WITH_PICKLE || start == STARTS_AS_LEGACY;
}

/* Every member lies in one folder, of any name. */
static const struct zip_member *find_member(const zip_members *members, const char *name)
{
    VEC_EACH (member, members) {
        const char *slash = strchr(member->name, '/');
        if (slash && strcmp(slash + 1, name) == 0)
            return member;
    }
    return NULL;
}

bool torch_has_storages(struct folder *folder, const char *path)
{
    struct source source;
    struct error ignored; /* examining it reports that */
    zip_members members = {0};
    bool found = false;
    if (source_open(&source, folder, path, &ignored) == 0 &&
        zip_list(&source, &members, &ignored) == 0)
        VEC_EACH (member, &members)
            found |= strstr(member->name, "/data/") != NULL;
    zip_members_free(&members);
    source_close(&source);
    return found;
}

static int verify(struct reader *reader, struct source *archive, zip_members *members)
{
    struct error *error = reader->bytes.error;
    TRY(zip_list(archive, members, error));
    TRY(zip_verify(archive, members, &reader->contents->unchecksummed, error));
    if (!find_member(members, "data.pkl"))
        return fail(error, "is a zip without the data.pkl that torch.save writes");
    if (!find_member(members, "version") && !find_member(members, ".data/version"))
        return fail(error, "is a zip without the version that torch.save writes");
    return 0;
}

static int read_pickle(struct source *archive, const struct zip_member *member,
                       struct value_tree *tree, torch_storages *storages, struct error *error)
{
    struct source source = source_range(archive, member->data_at, member->size);
    struct buffer inflated = {0};
    int result = 0;
    if (member->deflated) {
        result = zip_read_start(archive, member, MAX_INFLATED_PICKLE_BYTES, &inflated, error);
        source = source_of_bytes(buffer_text(&inflated), inflated.size);
    }
    struct span bytes = span_at(&source, 0, source.size, error);
    if (result == 0)
        result = pickle_read_tree(&bytes, tree);
    if (result == 0)
        result = torch_resolve(tree, storages, bytes);
    buffer_free(&inflated);
    return result;
}

/* These members say how the archive was written, and nothing about its values. */
static bool is_bookkeeping(const char *name)
{
    static const char *const names[] = {"data.pkl",
                                        "version",
                                        "byteorder",
                                        ".data/version",
                                        ".format_version",
                                        ".storage_alignment",
                                        ".data/serialization_id"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return !*name || ends_with(name, "/");
}

static int list_values(struct reader *reader, struct source *archive, const zip_members *members,
                       const char *name)
{
    struct error *error = reader->bytes.error;
    const struct zip_member *order = find_member(members, "byteorder");
    struct buffer order_text = {0};
    int result = order ? zip_read_start(archive, order, 8, &order_text, error) : 0;
    bool big_endian = strcmp(buffer_text(&order_text), "big") == 0;
    buffer_free(&order_text);
    TRY(result);
    struct value_tree tree = {.context_size = sizeof(struct zip_member)};
    torch_storages storages = {0};
    VEC_EACH (member, members) {
        const char *slash = strchr(member->name, '/'), *inner = slash ? slash + 1 : member->name;
        if (starts_with(inner, "data/")) {
            VEC_PUSH(&storages, {inner + strlen("data/"), zip_piece(member, archive->base, 0)});
            storages.items[storages.count - 1].piece.big_endian = big_endian;
        } else if (!is_bookkeeping(inner)) { /* such as the code of TorchScript */
            char *path = *name ? path_join(name, inner) : xstrdup(inner);
            zip_add_bytes(&reader->contents->parts, path, reader->path, member, archive->base);
            free(path);
        }
    }
    result = read_pickle(archive, find_member(members, "data.pkl"), &tree, &storages, error);
    if (result == 0)
        reader_list_tree(reader, &tree, name);
    torch_storages_free(&storages);
    value_tree_free(&tree);
    return result;
}

int torch_read_zip(struct reader *reader, struct source *archive, const char *name)
{
    struct error *error = reader->bytes.error;
    zip_members members = {0};
    int result = verify(reader, archive, &members);
    if (result == 0 && !reader->verify_only && list_values(reader, archive, &members, name) < 0)
        failure_add(&reader->contents->unlisted,
                    fail_as(error, READ_UNCHECKED, "%s, so its values are not listed", error->text),
                    reader->path, NO_SHARD, error);
    zip_members_free(&members);
    return result;
}

static int read_legacy(struct reader *reader)
{
    struct value_tree tree = {0};
    torch_storages storages = {0};
    int result = torch_read_legacy(&reader->bytes, &tree, &storages);
    if (result == 0)
        result = torch_resolve(&tree, &storages, reader->bytes);
    if (result == 0)
        reader_list_tree(reader, &tree, "");
    torch_storages_free(&storages);
    value_tree_free(&tree);
    return result;
}

static int read_file(struct reader *reader)
{
    if (ends_with(reader->path, ".distcp")) /* many archives, end to end */
        return fail_as(reader->bytes.error, READ_UNCHECKED,
                       "is from torch.distributed.checkpoint, and cannot be checked by itself");
    enum first_bytes start = read_start(reader->folder, reader->path);
    if (start == STARTS_AS_ZIP || start == STARTS_WITH_PICKLE)
        return torch_read_zip(reader, reader->bytes.source, "");
    reader->contents->unchecksummed = true;
    if (start == STARTS_AS_LEGACY)
        return read_legacy(reader);
    if (pickle_format.recognise(reader->folder, reader->path))
        return pickle_format.read(reader);
    return fail(reader->bytes.error, "does not start as a torch.save file does");
}

/* Scripts give such names to files of JSON too. */
static bool recognise(struct folder *folder, const char *path)
{
    return torch_has_magic(folder, path) ||
           (torch_is_named(path) && !json_format.recognise(folder, path));
}

const struct file_format torch_format = {"torch", .rank = 40, .read = read_file,
                                         .recognise = recognise, .has_checksums = true};
REGISTER_FORMAT(torch_format)
