/* ckptsim's shard: inspected, and loaded into a store as a resume does. */
#include "runtime/checkpoint/shard_file.h"
#include "tests/fuzz/fuzz.h"

/* The model of the shards in tests/fixtures. */
static char kernel[] = "dense/kernel", bias[] = "dense/\"bias\"", users[] = "users",
            items[] = "items";
static struct param params[] = {
    {kernel, .rank = 2, .shape = {3, 2}},
    {bias, .rank = 1, .shape = {3}},
    {users, .table = true, .rank = 2, .shape = {9, 3}},
    {items, .table = true, .rank = 2, .shape = {5, 2}},
};
static const struct model model = {{params, COUNT_OF(params)}};
static const struct train train = {.optimizer = OPTIMIZER_ADAM};

#define PATH "step-20/shard-0-of-1.safetensors"

static void load(struct partition partition, bool verify)
{
    struct error error;
    struct shard_summary summary;
    struct store *store = store_create(&model, &train, partition, NULL);
    struct shard_request request = {PATH, STATE_ALL, verify};
    store->source = 1;
    shard_read(fuzz_files(), &request, store, &summary, &error);
    store_destroy(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t length = size < SAFETENSORS_PREFIX ? 0 : little_endian(data, SAFETENSORS_PREFIX);
    char *sealed = fuzz_reseal(data, size, SAFETENSORS_PREFIX, length, SHARD_OPENING);
    fuzz_write(PATH, sealed, size);
    free(sealed);
    load(WHOLE_MODEL, true);
    load((struct partition){.shard = 1, .shards = 3}, false);
    fuzz_inspect(NULL);
    return 0;
}
