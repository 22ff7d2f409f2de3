/* ckptsim's manifest. */
#include "runtime/checkpoint/manifest.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    char *sealed = fuzz_reseal(data, size, 0, size, "{\n  \"checksum\": \"");
    fuzz_write("manifest.json", sealed, size);
    free(sealed);
    struct files *files = fuzz_files();
    struct manifest manifest;
    if (manifest_read(files, "manifest.json", &manifest, &error) == 0)
        manifest_free(&manifest);
    return 0;
}
