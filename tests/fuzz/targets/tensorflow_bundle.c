/* A TensorFlow index. Its bytes, repeated, also serve as the data that it describes. */
#include "sim/formats/tensorflow/index.h"
#include "tests/fuzz/fuzz.h"

enum { DATA_BYTES = 4096, MOST_SHARDS = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t values[DATA_BYTES] = {0};
    for (size_t i = 0; size && i < sizeof values; i++)
        values[i] = data[i % size];
    fuzz_write("ckpt-1.index", data, size);
    for (int shards = 1; shards <= MOST_SHARDS; shards++) {
        char *path = bundle_shard_path("ckpt-1", 0, shards);
        fuzz_write(path, values, sizeof values);
        free(path);
    }
    fuzz_inspect("tensorflow");
    return 0;
}
