/* The data.pkl inside a file from torch.save. */
#include "sim/formats/torch/pickle.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer pickle = {xmemdup(data, size), size}; /* no NUL after it to hide an overrun */
    part_list parts = {0};
    struct error error;
    pickle_list_tensors(&pickle, &parts, &error);
    parts_free(&parts);
    buffer_free(&pickle);
    return 0;
}
