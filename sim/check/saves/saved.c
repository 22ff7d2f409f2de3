/* Reading saves through sim/formats. */
#include "sim/check/saves/saved.h"

#include <ctype.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/text.h"
#include "sim/check/saves/gzip.h"
#include "sim/check/saves/printed.h"
#include "sim/check/saves/values.h"

enum { LONGEST_TEXT = 200, LONGEST_LIST = 1 << 16, LONGEST_TABLE = 16 << 20 };

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct saved_part *)one)->name, ((const struct saved_part *)other)->name);
}

const struct saved_part *saved_find(const struct save_parts *saved, const char *name)
{
    const struct saved_part key = {(char *)name};
    return saved->parts.count
               ? bsearch(&key, saved->parts.items, saved->parts.count, sizeof key, by_name)
               : NULL;
}

/* The file of that name, or whose name begins a part's. The count of files if there is none. */
static size_t file_of(const struct save_parts *saved, const char *name)
{
    VEC_EACH (file, &saved->files) {
        size_t length = strlen(file->name);
        if (strncmp(name, file->name, length) == 0 && (!name[length] || name[length] == '/'))
            return file - saved->files.items;
    }
    return saved->files.count;
}

static char *short_text_of(const char *path)
{
    struct buffer text = {0};
    struct error unused;
    bool is_text = fs_read(path, LONGEST_TEXT, &text, &unused) == 0;
    for (size_t i = 0; is_text && i < text.size; i++)
        is_text = isprint((unsigned char)text.data[i]) || isspace((unsigned char)text.data[i]);
    for (size_t i = 0; is_text && i < text.size; i++)
        text.data[i] = isspace((unsigned char)text.data[i]) ? ' ' : text.data[i];
    while (is_text && text.size > 0 && text.data[text.size - 1] == ' ')
        text.data[--text.size] = '\0';
    char *quoted = is_text ? xasprintf("\"%s\"", buffer_text(&text)) : NULL;
    buffer_free(&text);
    return quoted;
}

static void classify_unread(const char *path, struct saved_part *part)
{
    AUTO(buffer_free) struct buffer bytes = {0};
    struct error too_long;
    part->is_binary =
        fs_read(path, LONGEST_TABLE, &bytes, &too_long) < 0 || !bytes_are_text(&bytes);
    part->fractions = part->is_binary ? 0 : text_count_fractions(buffer_text(&bytes));
}

/* Only our own copy of a save may be unpacked. */
static int digest_files(const char *root, struct save_parts *saved, bool unpacks,
                        struct error *error)
{
    VEC_EACH (file, &saved->files) {
        AUTO_FREE char *path = path_join(root, file->name);
        if (fs_digest_path(path, &file->digest, error) < 0 ||
            (unpacks && gzip_unpack(path, error) < 0))
            return -1;
    }
    return 0;
}

static void add_part(struct folder *folder, const struct part *part, bool keeps_values,
                     struct save_parts *saved)
{
    size_t count = saved->files.count, named = file_of(saved, part->name);
    /* An index says less of which save a file is from than the data does. */
    const char *stored = part->pieces.count ? part->pieces.items[0].file : NULL;
    size_t holder = stored && file_of(saved, stored) < count ? file_of(saved, stored) : named;
    struct saved_part summary = {.file = holder < count ? holder : 0};
    const struct digested_file *file = &saved->files.items[summary.file];
    /* What cannot be read by value is still compared, by the bytes of its file. */
    if (!part_summarise(folder, part, keeps_values, &summary))
        summary = (struct saved_part){NULL, SAVED_BYTES, summary.file, file->digest, 1};
    if (part->kind == PART_BYTES && strcmp(part->name, file->name) == 0) {
        char *path = xasprintf("%s/%s", folder->root, file->name);
        summary.text = short_text_of(path);
        if (!file->is_read)
            classify_unread(path, &summary);
        free(path);
    }
    summary.name = xstrdup(part->name);
    VEC_PUSH(&saved->parts, summary);
}

static void read_files(struct folder *folder, bool keeps_values, struct save_parts *saved)
{
    struct contents contents;
    contents_read(folder, &contents);
    VEC_EACH (failure, &contents.failures) {
        size_t index = file_of(saved, failure->file);
        if (index < saved->files.count && !saved->files.items[index].damage)
            saved->files.items[index].damage = xstrdup(failure->detail);
    }
    VEC_EACH (part, &contents.parts)
        add_part(folder, part, keeps_values, saved);
    VEC_SORT(&saved->parts, by_name);
    contents_free(&contents);
}

int saved_read_path(const char *path, bool keeps_values, struct save_parts *saved,
                    struct error *error)
{
    *saved = (struct save_parts){xstrdup(path)};
    struct folder folder;
    if (folder_open(&folder, path, error) < 0)
        return -1;
    strings names = {0};
    folder_gather(&folder, ".", &names, NULL);
    VEC_EACH (name, &names)
        VEC_PUSH(&saved->files, {*name, .is_read = true});
    VEC_FREE(&names);
    int status = digest_files(folder.root, saved, false, error);
    if (status == 0 && saved->files.count > 0)
        read_files(&folder, keeps_values, saved);
    folder_close(&folder);
    return status;
}

/* Whether the text is just the name of another of the save's files, or of a folder above one. */
static bool is_name_in(const struct real_save *save, const struct save_file *own, const char *text)
{
    AUTO_FREE char *component = xasprintf("/%.*s/", (int)strcspn(text, "\n"), text);
    VEC_EACH (file, &save->files) {
        AUTO_FREE char *path = xasprintf("%s/", file->path);
        if (file != own && strstr(path, component) && strlen(text) < strlen(component))
            return true;
    }
    return false;
}

/* As TensorFlow's `checkpoint` names model-8 for model-8.index: by a numbered name, in quotes. */
static bool lists_saves(const char *root, const struct real_save *save, const struct save_file *own)
{
    AUTO_FREE char *path = path_join(root, own->name);
    AUTO(buffer_free) struct buffer text = {0};
    struct error unused;
    if (own->size > LONGEST_LIST || fs_read(path, LONGEST_LIST, &text, &unused) < 0 ||
        strlen(buffer_text(&text)) != text.size)
        return false;
    if (!strchr(buffer_text(&text), '"'))
        return is_name_in(save, own, buffer_text(&text));
    VEC_EACH (file, &save->files) {
        const char *name = path_last_name(file->path), *dot = strrchr(name, '.');
        AUTO_FREE char *stem =
            xasprintf("%.*s\"", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
        if (file != own && strpbrk(stem, "0123456789") && strstr(buffer_text(&text), stem))
            return true;
    }
    return false;
}

static int read_save(const struct save_reading *reading, const struct disk_log *log,
                     const struct real_save *save, struct save_parts *saved, struct error *error)
{
    saved->label = xstrdup(save->label);
    VEC_EACH (file, &save->files)
        VEC_PUSH(&saved->files, {xstrdup(file->name), 0, file->is_read, file->is_beside,
                                 strings_index(&reading->layout->finals, file->path) >= 0});
    if (save->files.count == 0)
        return 0;
    struct folder folder;
    int status = save_write(log, save, reading->scratch, error);
    if (status == 0)
        status = digest_files(reading->scratch, saved, true, error);
    if (status == 0 && folder_open(&folder, reading->scratch, error) < 0)
        status = -1;
    if (status == 0) {
        read_files(&folder, reading->keeps_values, saved);
        folder_close(&folder);
    }
    /* Only a file of no known format is a part under its own name. */
    for (size_t i = 0; status == 0 && i < save->files.count; i++)
        saved->files.items[i].lists_saves =
            saved_find(saved, save->files.items[i].name) &&
            lists_saves(reading->scratch, save, &save->files.items[i]);
    struct error later;
    return fs_remove_tree(reading->scratch, status < 0 ? &later : error) < 0 ? -1 : status;
}

int run_saves_read(const struct save_reading *reading, struct op_range run, struct run_saves *saves,
                   struct error *error)
{
    *saves = (struct run_saves){.are_in_place = reading->layout->split};
    real_saves found;
    saves_find(reading->layout, run, &found);
    int status = 0;
    for (size_t i = 0; i < found.count && status == 0; i++) {
        /* A pointer that a resume only mends is no save. */
        if (!found.items[i].has_main)
            continue;
        struct save_parts *saved = VEC_ADD(&saves->saves);
        saved->found_at = i;
        status = read_save(reading, run.log, &found.items[i], saved, error);
    }
    saves_free(&found);
    struct real_save outputs;
    saves_find_outputs(reading->layout, run, &outputs);
    if (status == 0)
        status = read_save(reading, run.log, &outputs, &saves->outputs, error);
    AUTO(save_free) struct real_save inherited;
    saves_find_inherited(reading->layout, run, &outputs, &inherited);
    if (status == 0)
        status = read_save(reading, run.log, &inherited, &saves->inherited, error);
    save_free(&outputs);
    return status;
}

void saved_free(struct save_parts *saved)
{
    VEC_EACH (file, &saved->files) {
        free(file->name);
        free(file->damage);
    }
    VEC_EACH (part, &saved->parts) {
        free(part->name);
        free(part->text);
        free(part->values);
    }
    VEC_FREE(&saved->files);
    VEC_FREE(&saved->parts);
    free(saved->label);
    saved->label = NULL;
}

void run_saves_free(struct run_saves *saves)
{
    VEC_EACH (saved, &saves->saves)
        saved_free(saved);
    VEC_FREE(&saves->saves);
    saved_free(&saves->outputs);
    saved_free(&saves->inherited);
}
