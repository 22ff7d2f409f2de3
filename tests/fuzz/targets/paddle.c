/* A variable of PaddlePaddle's, read as a tensor and as rows. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_native(paddle_read_tensor, data, size);
    fuzz_native(paddle_read_rows, data, size);
    return 0;
}
