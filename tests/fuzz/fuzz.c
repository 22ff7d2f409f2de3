#include "tests/fuzz/fuzz.h"

#include "runtime/checkpoint/fields.h"
#include "sim/base/fs.h"
#include "sim/inspect/diff.h"
#include "sim/inspect/format.h"

static char *scratch;
static struct error error;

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
    struct diff_side side = {&survey, survey_newest(&survey)};
    if (side.checkpoint) {
        struct diff diff = {.sides = {side, side}};
        diff_compare(&diff);
        if (diff.differences.count && !side.checkpoint->problems.count)
            abort(); /* it was called intact, and yet cannot be read */
        diff_free(&diff);
    }
    survey_free(&survey);
}

void fuzz_native(native_reader *reader, const uint8_t *data, size_t size)
{
    struct survey survey = {.keep_tensors = true};
    struct found_checkpoint checkpoint = checkpoint_named("checkpoint", 1);
    struct source source;
    fuzz_write("shard_0", data, size);
    if (folder_open(&survey.folder, fuzz_folder(), &error) < 0 ||
        source_open(&source, &survey.folder, "shard_0", &error) < 0)
        die("%s", error.text);
    /* Twice, so that a table has parts to join. */
    for (int i = 0; i < 2 && size; i++)
        reader(&(struct native_shard){span_at(&source, 0, size, &error), "shard_0", &checkpoint,
                                      NO_VERSION});
    source_close(&source);
    survey_add(&survey, &checkpoint);
    survey_free(&survey);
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
