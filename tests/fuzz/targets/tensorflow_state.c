/* TensorFlow's state file, and following the paths in it. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("checkpoint", data, size);
    fuzz_write("model.ckpt-30.index", "", 0);
    fuzz_inspect("tensorflow");
    return 0;
}
