/* The data.pkl inside a file from torch.save. */
#include "sim/inspect/torch/pickle.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer pickle = {xmemdup(data, size), size}; /* no NUL after it to hide an overrun */
    struct found_checkpoint checkpoint = checkpoint_named("model.pt", 1);
    struct error error;
    pickle_list_tensors(&pickle, "", &checkpoint, &error);
    checkpoint_free(&checkpoint);
    buffer_free(&pickle);
    return 0;
}
