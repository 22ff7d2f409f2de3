/* Hugging Face's JSON: the index of a sharded model, and the trainer's state. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char shard[] =
        "\x3c\0\0\0\0\0\0\0"
        "{\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}       x";
    fuzz_write("checkpoint-4/model-00001-of-00003.safetensors", shard, sizeof shard - 1);
    fuzz_write("checkpoint-4/model.safetensors.index.json", data, size);
    fuzz_write("checkpoint-4/trainer_state.json", data, size);
    fuzz_inspect("huggingface");
    return 0;
}
