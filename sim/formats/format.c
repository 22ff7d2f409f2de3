#include "sim/formats/format.h"

#include <fnmatch.h>

#include "sim/formats/tree.h"

static VEC(const struct file_format *) formats;

void format_register(const struct file_format *format)
{
    VEC_PUSH(&formats, format);
}

static bool is_named(const struct file_format *format, const char *path)
{
    return format->pattern && fnmatch(format->pattern, path, FNM_EXTMATCH) == 0;
}

bool format_is_guess(const struct file_format *format, const char *path)
{
    return format->guesses && !is_named(format, path);
}

const struct file_format *format_recognise(struct folder *folder, const char *path)
{
    const struct file_format *best = NULL;
    VEC_EACH (each, &formats) {
        const struct file_format *format = *each;
        if ((!best || format->rank < best->rank) &&
            (is_named(format, path) || (format->recognise && format->recognise(folder, path))))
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
    strings_free(&contents->claimed);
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

void reader_list_tree(struct reader *reader, const struct value_tree *tree, const char *name)
{
    if (reader->verify_only)
        return;
    int result = tree_list_parts(tree, name, reader->path, reader->bytes, &reader->contents->parts);
    failure_add(&reader->contents->unlisted, result, reader->path, NO_SHARD, reader->bytes.error);
}
