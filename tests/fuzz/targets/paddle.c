/* A variable of PaddlePaddle's, read as a tensor and as rows. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(&paddle_format, "__model__/bias", data, size);
    fuzz_format(&paddle_format, "__lookup_table__/table_0", data, size);
    return 0;
}
