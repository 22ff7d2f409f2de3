/* One of numpy's arrays, or a zip of them. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(&npy_format, "state.npy", data, size);
    fuzz_format(&npz_format, "state.npz", data, size);
    return 0;
}
