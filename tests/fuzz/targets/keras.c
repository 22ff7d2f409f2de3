/* A file of Keras, as a model, as weights and as an index of shards. libhdf5 runs in a child, so
 * this tries what is done with its answers, and that its crashes and loops stay there. */
#include "sim/formats/keras/keras.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("model.keras", data, size);
    fuzz_inspect("keras");
    fuzz_format(&keras_weights_format, "weights", data, size);
    fuzz_format(&keras_index_format, "index", data, size);
    return 0;
}
