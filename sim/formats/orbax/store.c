#include "sim/formats/orbax/store.h"

#include <isa-l/crc.h>

static int compare_key(const void *key, const void *entry)
{
    return strcmp(key, ((const struct store_entry *)entry)->key);
}

bool store_find(const struct key_store *store, const char *key, struct stored_value *value)
{
    if (store->is_ocdbt) {
        const struct store_entry *entry =
            store->entries.count ? bsearch(key, store->entries.items, store->entries.count,
                                           sizeof *entry, compare_key)
                                 : NULL;
        if (entry)
            *value = stored_value_slice(&entry->value, 0, entry->value.size);
        return entry;
    }
    char *path = xasprintf("%s%s", store->path, key);
    if (!folder_has(store->folder, path)) {
        free(path);
        return false;
    }
    *value = (struct stored_value){.file = path, .size = folder_file_size(store->folder, path)};
    return true;
}

void store_free(struct key_store *store)
{
    VEC_EACH (entry, &store->entries) {
        free(entry->key);
        stored_value_free(&entry->value);
    }
    VEC_FREE(&store->entries);
}

int stored_value_open(struct folder *folder, const struct stored_value *value,
                      struct source *source, struct span *bytes, struct error *error)
{
    if (value->in_index)
        *source = source_of_bytes(value->in_index, value->size);
    else
        TRY(source_open(source, folder, value->file, error));
    struct span rest = span_at(source, value->offset, UINT64_MAX, error);
    rest.end = rest.at > source->size ? rest.end : source->size;
    int result = source->size || value->in_index ? span_take(&rest, value->size, bytes)
                                                 : fail_as(error, READ_TRUNCATED, "is empty");
    if (result < 0)
        source_close(source);
    return result;
}

struct stored_value stored_value_slice(const struct stored_value *value, uint64_t offset,
                                       uint64_t size)
{
    if (value->in_index)
        return (struct stored_value){xstrdup(value->file), 0, size,
                                     xmemdup(value->in_index + offset, size)};
    return (struct stored_value){xstrdup(value->file), value->offset + offset, size};
}

void stored_value_free(struct stored_value *value)
{
    free(value->file);
    free(value->in_index);
}

uint32_t crc32c_of(const void *data, size_t size)
{
    return ~crc32_iscsi((unsigned char *)data, (int)size, UINT32_MAX);
}
