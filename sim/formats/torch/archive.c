/* One file that torch.save wrote: a zip of a pickle and the tensors' storages. */
#include "sim/formats/torch/pickle.h"
#include "sim/formats/torch/zip.h"

#define MAX_PICKLE_BYTES (16 << 20)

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

static int verify_members(struct source *source, zip_members *members, bool *unchecksummed,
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

static int verify(struct reader *reader, zip_members *members)
{
    struct source *source = reader->bytes.source;
    struct error *error = reader->bytes.error;
    if (ends_with(source->resolved, ".distcp")) /* many archives, end to end */
        return fail_as(error, READ_UNCHECKED,
                       "is from torch.distributed.checkpoint, which cannot be checked");
    enum first_bytes start = read_start(reader->folder, reader->path);
    if (start == STARTS_AS_LEGACY)
        return fail_as(error, READ_UNCHECKED,
                       "is in the format from before PyTorch 1.6, which cannot be checked");
    if (start == STARTS_OTHERWISE)
        return fail(error, "does not start as a torch.save file does");
    TRY(zip_list(source, members, error));
    TRY(verify_members(source, members, &reader->contents->unchecksummed, error));
    if (!find_member(members, "data.pkl"))
        return fail(error, "is a zip without the data.pkl that torch.save writes");
    if (!find_member(members, "version") && !find_member(members, ".data/version"))
        return fail(error, "is a zip without the version that torch.save writes");
    return 0;
}

static int list_tensors(struct source *source, const struct zip_member *member, part_list *parts,
                        struct error *error)
{
    if (member->size > MAX_PICKLE_BYTES)
        return fail_as(error, READ_UNCHECKED, "has too large a pickle to list its tensors");
    struct buffer pickle = {0};
    uint32_t crc;
    int result = zip_read(source, member, &crc, &pickle, error);
    if (result == 0)
        result = pickle_list_tensors(&pickle, parts, error);
    buffer_free(&pickle);
    return result;
}

static int read_archive(struct reader *reader)
{
    struct contents *contents = reader->contents;
    struct source *source = reader->bytes.source;
    zip_members members = {0};
    int result = verify(reader, &members);
    const struct zip_member *pickle = find_member(&members, "data.pkl");
    struct error error;
    if (!reader->verify_only && pickle && pickle->data_at)
        failure_add(&contents->unlisted, list_tensors(source, pickle, &contents->parts, &error),
                    reader->path, NO_SHARD, &error);
    zip_members_free(&members);
    return result;
}

static bool recognise(struct folder *folder, const char *path)
{
    return torch_is_named(path) || torch_has_magic(folder, path);
}

const struct file_format torch_format = {"torch", .rank = 40, .read = read_archive,
                                         .recognise = recognise, .has_checksums = true};
REGISTER_FORMAT(torch_format)
