#include "tests/fuzz/fuzz.h"

#include "runtime/checkpoint/fields.h"
#include "sim/base/fs.h"
#include "sim/inspect/inspect.h"

static char *scratch;
static struct error error;

/* With the default of 256 MiB, much of the time goes to touching new pages and to copying their
 * tables in a fork. One input frees far less than this. */
const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
const char *__asan_default_options(void)  /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    return "quarantine_size_mb=16";
}

static void remove_scratch(void)
{
    fs_remove_tree(scratch, &error);
}

const char *fuzz_folder(void)
{
    if (!scratch && (!(scratch = fs_make_scratch(NULL, &error)) || atexit(remove_scratch)))
        die("no scratch folder: %s", error.text);
    return scratch;
}

struct files *fuzz_files(void)
{
    static struct files *files;
    if (!files && !(files = files_create(fuzz_folder(), &(struct io_options){IO_PREAD}, &error)))
        die("%s", error.text);
    return files;
}

void fuzz_write(const char *name, const void *data, size_t size)
{
    char *path = path_join(fuzz_folder(), name);
    char *parent = xasprintf("%.*s", (int)(path_last_name(path) - path), path);
    if ((strchr(name, '/') && fs_make_dirs(parent, &error) < 0) ||
        fs_write(path, data, size, &error) < 0)
        die("%s", error.text);
    free(parent);
    free(path);
}

void fuzz_inspect(const char *format)
{
    struct survey survey;
    if (inspect_path(fuzz_folder(), format, true, &survey, &error) < 0)
        return;
    const struct found_checkpoint *newest = survey_newest(&survey);
    if (newest) {
        struct comparison comparison =
            parts_compare(&survey.folder, &newest->parts, &survey.folder, &newest->parts, 0);
        if (comparison.differences.count && !newest->problems.count)
            abort(); /* it was called intact, and yet cannot be read */
        comparison_free(&comparison);
    }
    survey_free(&survey);
}

void fuzz_format(const struct file_format *format, const char *path, const uint8_t *data,
                 size_t size)
{
    struct folder folder;
    struct contents contents = {0};
    fuzz_write(path, data, size);
    if (folder_open(&folder, fuzz_folder(), &error) < 0)
        die("%s", error.text);
    /* Twice, so that a table has shards to join. */
    for (int i = 0; i < 2; i++)
        format_read(format, (struct reader){&folder, path, .contents = &contents});
    parts_sort(&contents.parts);
    struct comparison comparison =
        parts_compare(&folder, &contents.parts, &folder, &contents.parts, 0);
    comparison_free(&comparison);
    contents_free(&contents);
    folder_close(&folder);
}

char *fuzz_reseal(const uint8_t *data, size_t size, size_t offset, uint64_t length,
                  const char *opening)
{
    char *copy = xmemdup(data, size);
    if (offset <= size && length <= size - offset && length >= strlen(opening) + 16 &&
        memcmp(copy + offset, opening, strlen(opening)) == 0)
        seal_apply(copy + offset, length, opening);
    return copy;
}
