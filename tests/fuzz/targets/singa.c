/* A worker's file of SINGA's. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_native(singa_read_blobs, data, size);
    return 0;
}
