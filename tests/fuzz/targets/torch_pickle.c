/* A plain pickle, the data.pkl inside a file from torch.save, or its format from before zips. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(&pickle_format, "state.pt", data, size);
    fuzz_format(&torch_format, "state.pt", data, size);
    return 0;
}
