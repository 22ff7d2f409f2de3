/* An Orbax item in plain files. Up to its first NUL the input is tried as the tree's metadata and
 * as an array's description in either version of zarr. The rest is that array's first chunk. */
#include "tests/fuzz/fuzz.h"

#define TREE(zarr3)                                                                                \
    "{\"use_zarr3\": " zarr3 ", \"tree_metadata\": {\"w\": {\"key_metadata\": [{\"key\": \"w\"}]," \
    " \"value_metadata\": {\"value_type\": \"np.ndarray\"}}}}"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t text = strnlen((const char *)data, size), skipped = text + (text < size);
    fuzz_write("1/w/.zarray", data, text);
    fuzz_write("1/w/zarr.json", data, text);
    fuzz_write("1/w/0.0", data + skipped, size - skipped);
    fuzz_write("1/w/c/0/0", data + skipped, size - skipped);
    static const char *const trees[] = {TREE("false"), TREE("true")};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        fuzz_write("1/_METADATA", trees[i], strlen(trees[i]));
        fuzz_inspect("orbax");
    }
    fuzz_write("1/_METADATA", data, text);
    fuzz_inspect("orbax");
    return 0;
}
