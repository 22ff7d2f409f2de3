/* A file from torch.save. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("model.pt", data, size);
    fuzz_inspect("torch");
    return 0;
}
