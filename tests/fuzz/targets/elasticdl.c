/* A shard of ElasticDL's. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(&elasticdl_format, "shard", data, size);
    return 0;
}
