#include "runtime/checkpoint/manifest.h"

#include "runtime/checkpoint/fields.h"
#include "runtime/checkpoint/parse_cache.h"

#define OPENING "{\n  \"checksum\": \""
enum { MAX_MANIFEST = 16 << 20 };

int manifest_write(struct files *files, int handle, struct manifest *manifest, struct error *error)
{
    json_auto_t *root = json_object();
    field_set_bits(root, "checksum", 0);
    field_set_format(root, &manifest->parent);
    if (has_parent(&manifest->parent))
        field_set_bits(root, "parent_checksum", manifest->parent.checksum);
    field_set_count(root, "run", manifest->run);
    field_set_count(root, "sequence", manifest->sequence);
    field_set_progress(root, &manifest->progress, STATE_ALL);
    field_set_bits(root, "routing", manifest->routing);
    json_t *shards = json_array();
    field_set(root, "shards", shards);
    VEC_EACH (shard, &manifest->shards) {
        json_t *entry = json_object();
        field_set(entry, "path", json_string(shard->path));
        field_set_count(entry, "size", shard->sum.size);
        field_set_bits(entry, "checksum", shard->sum.checksum);
        if (json_array_append_new(shards, entry) < 0)
            die("out of memory");
    }
    AUTO(buffer_free) struct buffer text = {0};
    field_dump(root, JSON_INDENT(2), &text);
    buffer_add(&text, "\n", 1);
    manifest->checksum = seal_apply(text.data, text.size, OPENING);
    int result = files_write_bytes(files, handle, text.data, text.size);
    if (result == 0)
        return 0;
    error_format(error, "cannot write: %s", strerror(-result));
    return LOAD_IO_ERROR;
}

static int parse_shard(const json_t *entry, struct manifest *manifest, struct error *error)
{
    const char *path = json_string_value(json_object_get(entry, "path"));
    if (!field_is_file_name(path))
        return fail(error, "its path is not a plain file name");
    struct manifest_shard *shard = VEC_ADD(&manifest->shards);
    shard->path = xstrdup(path);
    if (field_count(entry, "size", 0, INT64_MAX, &shard->sum.size, error) < 0)
        return -1;
    return field_bits(entry, "checksum", &shard->sum.checksum, error);
}

static int parse_fields(const json_t *root, struct manifest *manifest, struct error *error)
{
    int result = field_format(root, &manifest->parent, error);
    if (result < 0)
        return result;
    if (has_parent(&manifest->parent) &&
        field_bits(root, "parent_checksum", &manifest->parent.checksum, error) < 0)
        return LOAD_DAMAGED;
    if (field_count(root, "run", 0, INT64_MAX, &manifest->run, error) < 0 ||
        field_count(root, "sequence", 0, INT64_MAX - 1, &manifest->sequence, error) < 0 ||
        field_progress(root, STATE_ALL, &manifest->progress, error) < 0 ||
        field_bits(root, "routing", &manifest->routing, error) < 0)
        return LOAD_DAMAGED;
    const json_t *shards = json_object_get(root, "shards");
    if (json_array_size(shards) == 0)
        return fail(error, "it lists no shards");
    for (size_t i = 0; i < json_array_size(shards); i++)
        if (parse_shard(json_array_get(shards, i), manifest, error) < 0)
            return fail_within(error, "shard %zu", i);
    return 0;
}

static int parse(const struct buffer *text, struct manifest *manifest, struct error *error)
{
    if (text->size == 0)
        return fail(error, "empty");
    if (!seal_holds(text->data, text->size, OPENING, &manifest->checksum))
        return fail(error, "corrupt or truncated: it does not match its own checksum");
    json_error_t problem;
    json_auto_t *root = parse_cache_load(text->data, text->size, JSON_REJECT_DUPLICATES, &problem);
    if (!root)
        return fail(error, "not JSON (at line %d)", problem.line);
    return parse_fields(root, manifest, error);
}

int manifest_read(struct files *files, const char *path, struct manifest *manifest,
                  struct error *error)
{
    *manifest = (struct manifest){0};
    AUTO(buffer_free) struct buffer text = {0};
    int result = files_read_whole(files, path, MAX_MANIFEST, &text);
    result = result < 0 ? load_failure_from_errno(result, error) : parse(&text, manifest, error);
    if (result < 0) {
        manifest_free(manifest);
        error_prepend(error, "%s", path);
    }
    return result;
}

void manifest_free(struct manifest *manifest)
{
    VEC_EACH (shard, &manifest->shards)
        free(shard->path);
    VEC_FREE(&manifest->shards);
}
