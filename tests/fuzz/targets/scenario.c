/* A scenario file. */
#include "sim/scenario/scenario.h"
#include "tests/fuzz/fuzz.h"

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
