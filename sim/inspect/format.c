#include "sim/inspect/format.h"

#include "runtime/base/buffer.h"
#include "sim/base/terminal.h"

#define MAX_FORMATS 32
#define MAX_SUGGESTIONS 3

static const struct inspect_format *formats[MAX_FORMATS + 1]; /* by rank, ended by NULL */

void format_register(const struct inspect_format *format)
{
    size_t at = 0;
    while (formats[at] && formats[at]->rank <= format->rank)
        at++;
    if (formats[MAX_FORMATS - 1])
        die("more than %d formats", MAX_FORMATS);
    memmove(formats + at + 1, formats + at, (MAX_FORMATS - at) * sizeof *formats);
    formats[at] = format;
}

/* "a, b, c". The caller frees it. */
static char *format_names(void)
{
    struct buffer names = {0};
    for (size_t i = 0; formats[i]; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
    return buffer_take(&names);
}

/* May reopen the folder from its parent. */
static bool recognise_as(const struct inspect_format *format, struct folder *folder)
{
    struct folder outer;
    if (format->recognise(folder))
        return true;
    if (!format->step_in_folder || folder_open_from_parent(&outer, folder) < 0)
        return false;
    bool recognised = format->recognise(&outer);
    folder_close(recognised ? folder : &outer);
    if (recognised)
        *folder = outer;
    return recognised;
}

static const struct inspect_format *recognise(struct folder *folder, const char *name)
{
    for (size_t i = 0; formats[i]; i++)
        if ((!name || strcmp(name, formats[i]->name) == 0) && recognise_as(formats[i], folder))
            return formats[i];
    return NULL;
}

/* People often name the folder above the one they mean. */
static strings recognised_subfolders(const struct folder *folder, const char *path,
                                     const char *format_name)
{
    strings found = {0};
    VEC_EACH (name, &folder->names) {
        struct folder inner;
        struct error ignored;
        char *inner_path = path_join(path, *name);
        if (found.count < MAX_SUGGESTIONS && folder_is_folder(folder, *name) &&
            folder_open(&inner, inner_path, &ignored) == 0) {
            if (recognise(&inner, format_name))
                VEC_PUSH(&found, xstrdup(inner_path));
            folder_close(&inner);
        }
        free(inner_path);
    }
    return found;
}

/* Moves on to a subfolder if only one has checkpoints. */
static int find_format(struct survey *survey, const char *path, const char *format_name,
                       struct error *error)
{
    if (folder_open(&survey->folder, path, error) < 0)
        return -1;
    if ((survey->format = recognise(&survey->folder, format_name)))
        return 0;
    strings inner = recognised_subfolders(&survey->folder, path, format_name);
    folder_close(&survey->folder);
    int result = inner.count == 1 ? find_format(survey, inner.items[0], format_name, error) : -1;
    if (inner.count != 1) {
        char *known = format_name ? xstrdup(format_name) : format_names();
        error_format(error, "%s: no checkpoint recognised (looked for %s)", path, known);
        for (size_t i = 0; i < inner.count; i++)
            error_format(error, "%s%s%s", error->text, i ? " or " : "; try ", inner.items[i]);
        free(known);
    }
    strings_free(&inner);
    return result;
}

static bool is_reported(const struct survey *survey, const char *name)
{
    VEC_EACH (warning, &survey->warnings)
        if (strcmp(warning->file, name) == 0)
            return true;
    return survey_find(survey, name);
}

/* A clean report must not seem to cover files of another format that lie in the same folder. */
static void mention_other_formats(struct survey *survey)
{
    struct folder rest = {.root = survey->folder.root, .boundary = survey->folder.boundary};
    names_sort_unique(&survey->folder.opened);
    VEC_EACH (name, &survey->folder.names)
        if (names_find(&survey->folder.opened, *name) < 0 && !is_reported(survey, *name))
            VEC_PUSH(&rest.names, *name);
    for (size_t i = 0; formats[i]; i++) {
        if (formats[i] != survey->format && formats[i]->recognise(&rest)) {
            problem_add(&survey->warnings, FOUND_UNREADABLE, ".", NO_SHARD,
                        "also holds files that were not checked; --format %s checks them",
                        formats[i]->name);
            break;
        }
    }
    VEC_FREE(&rest.names);
    strings_free(&rest.opened);
}

static int check_format_name(const char *name, struct error *error)
{
    for (size_t i = 0; formats[i]; i++)
        if (strcmp(name, formats[i]->name) == 0)
            return 0;
    char *known = format_names();
    error_format(error, "'%s' is not a format; there are %s", name, known);
    free(known);
    return -1;
}

int inspect_path(const char *path, const char *format_name, bool keep_tensors,
                 struct survey *survey, struct error *error)
{
    *survey = (struct survey){.keep_tensors = keep_tensors};
    if ((format_name && check_format_name(format_name, error) < 0) ||
        find_format(survey, path, format_name, error) < 0)
        return -1;
    survey->format->examine(survey);
    progress_clear();
    survey_sort(survey);
    if (!format_name)
        mention_other_formats(survey);
    return 0;
}
