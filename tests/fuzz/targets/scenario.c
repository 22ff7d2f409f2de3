/* A scenario file. One can name a program to start and a file to read, so the linker sends both
 * calls here: no input starts anything, or reads a file of its choosing. */
#include "sim/scenario/scenario.h"
#include "sim/plugin/plugin.h"
#include "tests/fuzz/fuzz.h"

int __wrap_plugin_open(const struct plugin_source *source, enum decision_kind kind,
                       struct decision *decision, struct error *error);
int __wrap_fs_read(const char *path, size_t limit, struct buffer *out, struct error *error);

int __wrap_plugin_open(const struct plugin_source *source, enum decision_kind kind,
                       struct decision *decision, struct error *error)
{
    (void)kind;
    (void)decision;
    return fail(error, "%s is not started while fuzzing", source->words.items[0]);
}

int __wrap_fs_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    (void)limit;
    (void)out;
    return fail(error, "%s is not read while fuzzing", path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    scenarios read = {0};
    char *path = path_join(fuzz_folder(), "scenario.yaml");
    scenario_parse((const char *)data, size, path, NULL, 0, &read, &error);
    scenarios_free(&read);
    free(path);
    return 0;
}
