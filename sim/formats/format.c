#include "sim/formats/format.h"

#include <fnmatch.h>

#define MAX_FOLDER_DEPTH 3

static VEC(const struct file_format *) formats;

void format_register(const struct file_format *format)
{
    VEC_PUSH(&formats, format);
}

const struct file_format *format_recognise(struct folder *folder, const char *path)
{
    const struct file_format *best = NULL;
    VEC_EACH (each, &formats) {
        const struct file_format *format = *each;
        if ((!best || format->rank < best->rank) &&
            ((format->pattern && fnmatch(format->pattern, path, 0) == 0) ||
             (format->recognise && format->recognise(folder, path))))
            best = format;
    }
    return best;
}

int failure_add(failure_list *list, int result, const char *file, int shard,
                const struct error *error)
{
    if (result < 0)
        VEC_PUSH(list, {result, xstrdup(file), shard, xstrdup(error->text)});
    return result;
}

void failures_free(failure_list *list)
{
    VEC_EACH (failure, list) {
        free(failure->file);
        free(failure->detail);
    }
    VEC_FREE(list);
}

void contents_free(struct contents *contents)
{
    parts_free(&contents->parts);
    failures_free(&contents->failures);
    failures_free(&contents->unlisted);
    VEC_FREE(&contents->digests);
}

static enum read_result failure_at(const failure_list *list, size_t index)
{
    return index < list->count ? list->items[index].result : READ_WHOLE;
}

enum read_result format_read(const struct file_format *format, struct reader request)
{
    struct contents *contents = request.contents;
    size_t parts = contents->parts.count, failures = contents->failures.count;
    struct source source;
    struct error error;
    contents->stamp = (struct save_stamp){.step = NO_VERSION};
    contents->unchecksummed |= !format->has_checksums;
    int result = source_open(&source, request.folder, request.path, &error);
    if (result == 0) {
        contents->size += source.size;
        request.bytes = span_at(&source, 0, source.size, &error);
        result = source.size ? format->read(&request) : fail_as(&error, READ_TRUNCATED, "is empty");
        source_close(&source);
    }
    failure_add(&contents->failures, result, request.path, NO_SHARD, &error);
    for (size_t i = parts; request.prefix && i < contents->parts.count; i++) {
        char *name = contents->parts.items[i].name;
        contents->parts.items[i].name = xasprintf("%s%s", request.prefix, name);
        free(name);
    }
    return failure_at(&contents->failures, failures);
}

static void gather(const struct folder *folder, const char *path, int depth, strings *paths,
                   failure_list *failures)
{
    strings names = {0};
    struct error error;
    int result = folder_list(folder, path, &names, &error);
    if (failures)
        failure_add(failures, result, path, NO_SHARD, &error);
    VEC_EACH (name, &names) {
        char *inner = strcmp(path, ".") == 0 ? xstrdup(*name) : path_join(path, *name);
        if (!folder_is_folder(folder, inner))
            VEC_PUSH(paths, xstrdup(inner));
        else if (depth > 0)
            gather(folder, inner, depth - 1, paths, failures);
        free(inner);
    }
    strings_free(&names);
}

void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   failure_list *failures)
{
    gather(folder, path, MAX_FOLDER_DEPTH, paths, failures);
    strings_sort(paths);
}

enum read_result contents_read(struct folder *folder, struct contents *contents)
{
    strings paths = {0}, covered = {0};
    *contents = (struct contents){0};
    folder_gather(folder, ".", &paths, &contents->failures);
    VEC_EACH (path, &paths) {
        const struct file_format *format = format_recognise(folder, *path);
        if (!format)
            continue;
        char *prefix = xasprintf("%s/", *path);
        struct reader request = {
            .folder = folder, .path = *path, .prefix = prefix, .contents = contents};
        format_read(format, request);
        VEC_PUSH(&covered, xstrdup(*path));
        free(prefix);
    }
    VEC_EACH (part, &contents->parts)
        VEC_EACH (piece, &part->pieces)
            VEC_PUSH(&covered, xstrdup(piece->file));
    names_sort_unique(&covered);
    VEC_EACH (path, &paths)
        if (names_find(&covered, *path) < 0)
            failure_add(&contents->unlisted, READ_UNCHECKED, *path, NO_SHARD,
                        &(struct error){"is of no known format"});
    parts_sort(&contents->parts);
    strings_free(&covered);
    strings_free(&paths);
    return failure_at(&contents->failures, 0);
}
