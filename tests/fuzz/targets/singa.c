/* A worker's file of SINGA's. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(&singa_format, "shard", data, size);
    return 0;
}
