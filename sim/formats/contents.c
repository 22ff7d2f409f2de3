/* Reads a whole folder. Every file ends as values or, failing that, as its bytes. */
#include <limits.h>
#include <unistd.h>

#include "sim/formats/format.h"

/* Checkpoints are often reached through a link to a folder, but links can form a loop. */
#define LINKED_FOLDER_DEPTH 3

static bool read_link(const struct folder *folder, const char *path, char target[static PATH_MAX])
{
    char *joined = path_join(folder->root, path);
    ssize_t size = readlink(joined, target, PATH_MAX - 1);
    free(joined);
    target[size < 0 ? 0 : size] = '\0';
    return size >= 0;
}

struct gathering {
    const struct folder *folder;
    strings *paths;
    failure_list *failures;
    bool everything; /* empty folders and links to folders are listed as themselves */
};

static void gather(const struct gathering *gathering, const char *path, int depth)
{
    strings names = {0};
    struct error error;
    int result = folder_list(gathering->folder, path, &names, &error);
    if (gathering->failures)
        failure_add(gathering->failures, result, path, NO_SHARD, &error);
    if (gathering->everything && depth && !names.count)
        VEC_PUSH(gathering->paths, xstrdup(path));
    VEC_EACH (name, &names) {
        char *inner = strcmp(path, ".") == 0 ? xstrdup(*name) : path_join(path, *name);
        char target[PATH_MAX];
        bool is_folder = folder_is_folder(gathering->folder, inner);
        bool is_linked = is_folder && read_link(gathering->folder, inner, target);
        if (!is_folder || (is_linked && gathering->everything))
            VEC_PUSH(gathering->paths, xstrdup(inner));
        else if (!is_linked || depth < LINKED_FOLDER_DEPTH)
            gather(gathering, inner, depth + 1);
        free(inner);
    }
    strings_free(&names);
}

void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   failure_list *failures)
{
    gather(&(struct gathering){folder, paths, failures}, path, 0);
    strings_sort(paths);
}

/* What has no bytes to read: a link stands for where it points, and a folder for being there. */
static void add_other(struct folder *folder, const char *path, int cause, const struct error *error,
                      struct contents *contents)
{
    char target[PATH_MAX];
    bool is_folder = folder_is_folder(folder, path), is_link = read_link(folder, path, target);
    size_t root = strlen(folder->root);
    const char *text =
        starts_with(target, folder->root) && target[root] == '/' ? target + root + 1 : target;
    if (is_link || is_folder)
        part_add_text(&contents->parts, path, is_link ? text : "(an empty folder)",
                      strlen(is_link ? text : "(an empty folder)"));
    else /* comparing it then fails, with the cause */
        part_add_bytes(&contents->parts, path, path, 0, 0);
    if (!is_folder)
        failure_add(cause == READ_IO_ERROR ? &contents->failures : &contents->unlisted, cause, path,
                    NO_SHARD, error);
}

static void add_as_bytes(struct folder *folder, const char *path, struct contents *contents)
{
    struct source source;
    struct error error;
    int result = source_open(&source, folder, path, &error);
    if (result < 0) {
        add_other(folder, path, result, &error, contents);
        return;
    }
    part_add_bytes(&contents->parts, path, path, 0, source.size);
    source_close(&source);
}

/* A table's rows are spread over the shards of one file name, or else over a folder. */
static char *table_name(const char *path, const char *name)
{
    struct shard_name shard;
    if (parse_shard_name(path, &shard))
        return xasprintf("%.*s%s/%s", shard.stem_length, path, shard.suffix, name);
    return xasprintf("%.*s%s", (int)(path_last_name(path) - path), path, name);
}

static void drop_failures(failure_list *list, size_t count)
{
    for (; list->count > count; list->count--) {
        free(list->items[list->count - 1].file);
        free(list->items[list->count - 1].detail);
    }
}

struct folder_file {
    const char *path;
    const struct file_format *format;
    bool claimed; /* some format has listed all that it holds */
};

static void claim(const strings *paths, struct folder_file *files, const char *path)
{
    int place = path ? names_find(paths, path) : -1;
    if (place >= 0)
        files[place].claimed = true;
}

static void read_file(struct folder *folder, const strings *paths, struct folder_file *files,
                      struct folder_file *file, struct contents *contents)
{
    part_list *parts = &contents->parts;
    size_t first = parts->count, failures = contents->failures.count;
    size_t unlisted = contents->unlisted.count, claimed = contents->claimed.count;
    int result =
        format_read(file->format, (struct reader){folder, file->path, .contents = contents});
    if (result < 0 && format_is_guess(file->format, file->path))
        drop_failures(&contents->failures, failures);
    if (result < 0)
        parts_truncate(parts, first);
    bool listed = parts->count > first && contents->unlisted.count == unlisted;
    file->claimed |= listed;
    for (size_t i = claimed; listed && i < contents->claimed.count; i++)
        claim(paths, files, contents->claimed.items[i]);
    for (size_t i = first; i < parts->count; i++) {
        struct part *part = &parts->items[i];
        char *name = part->name;
        part->name = part->is_table ? table_name(file->path, name)
                     : *name        ? path_join(file->path, name)
                                    : xstrdup(file->path);
        free(name);
        for (size_t j = 0; listed && j < part->pieces.count; j++)
            claim(paths, files, part->pieces.items[j].file);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const struct folder_file *a = *(struct folder_file *const *)left;
    const struct folder_file *b = *(struct folder_file *const *)right;
    return a->format->rank != b->format->rank ? a->format->rank - b->format->rank
                                              : strcmp(a->path, b->path);
}

enum read_result contents_read_files(struct folder *folder, const strings *paths,
                                     struct contents *contents)
{
    struct folder_file *files = xcalloc(paths->count + 1, sizeof *files);
    VEC(struct folder_file *) known = {0};
    for (size_t i = 0; i < paths->count; i++) {
        files[i].path = paths->items[i];
        if (!folder_is_folder(folder, files[i].path) &&
            (files[i].format = format_recognise(folder, files[i].path)))
            VEC_PUSH(&known, &files[i]);
    }
    VEC_SORT(&known, compare_ranks);
    VEC_EACH (file, &known)
        if (!(*file)->claimed)
            read_file(folder, paths, files, *file, contents);
    for (size_t i = 0; i < paths->count; i++)
        if (!files[i].claimed)
            add_as_bytes(folder, files[i].path, contents);
    parts_sort(&contents->parts);
    VEC_FREE(&known);
    free(files);
    return contents->failures.count ? contents->failures.items[0].result : READ_WHOLE;
}

enum read_result contents_read(struct folder *folder, struct contents *contents)
{
    strings paths = {0};
    *contents = (struct contents){0};
    gather(&(struct gathering){folder, &paths, &contents->failures, true}, ".", 0);
    strings_sort(&paths);
    enum read_result result = contents_read_files(folder, &paths, contents);
    strings_free(&paths);
    return result;
}
