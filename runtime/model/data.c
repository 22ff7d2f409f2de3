#include "runtime/model/data.h"

#include <xxhash.h>

#include "runtime/base/rng.h"

static uint64_t stream(const struct train *train, char purpose, uint64_t key)
{
    return rng_derive(rng_derive(train->seed, purpose), key);
}

/* A Feistel network, which permutes the numbers of 2 * half_bits bits without a table. */
static uint64_t permute(uint64_t index, int half_bits, uint64_t key)
{
    uint64_t mask = (UINT64_C(1) << half_bits) - 1;
    uint64_t left = index >> half_bits;
    uint64_t right = index & mask;
    for (int round = 0; round < 4; round++) {
        uint64_t mixed = left ^ (rng_derive(key + round, right) & mask);
        left = right;
        right = mixed;
    }
    return left << half_bits | right;
}

int64_t data_sample_at(const struct train *train, int64_t position)
{
    if (position < 0)
        return train->samples - position;
    int half_bits = 1;
    while (INT64_C(1) << 2 * half_bits < train->samples)
        half_bits++;
    uint64_t key = stream(train, 's', position / train->samples);
    uint64_t index = position % train->samples;
    do
        index = permute(index, half_bits, key);
    while (index >= (uint64_t)train->samples);
    return (int64_t)index;
}

static double signed_unit(uint64_t *state)
{
    return 2 * rng_unit(state) - 1;
}

void data_features(const struct train *train, int64_t sample, float features[DATA_FEATURES])
{
    uint64_t state = stream(train, 'x', sample);
    for (int i = 0; i < DATA_FEATURES; i++)
        features[i] = (float)signed_unit(&state);
}

static uint64_t table_stream(const struct train *train, char purpose, const struct param *table,
                             int64_t key)
{
    return stream(train, purpose, XXH3_64bits_withSeed(table->name, strlen(table->name), key));
}

int64_t data_row_id(const struct train *train, const struct param *table, int64_t sample)
{
    /* The smaller of two draws: some ids are popular, and some are never seen. */
    uint64_t state = table_stream(train, 'i', table, sample);
    uint64_t first = rng_below(&state, table->shape[0]);
    uint64_t second = rng_below(&state, table->shape[0]);
    return (int64_t)(first < second ? first : second);
}

bool data_clicked(const struct model *model, const struct train *train, int64_t sample)
{
    static const float appeal[DATA_FEATURES] = {2, -1.5F, 1, -0.5F};
    float features[DATA_FEATURES];
    data_features(train, sample, features);
    uint64_t noise = stream(train, 'n', sample);
    double score = 0.25 * signed_unit(&noise);
    for (int i = 0; i < DATA_FEATURES; i++)
        score += appeal[i] * features[i];
    VEC_EACH (param, &model->params) {
        if (!param->table || param->frozen)
            continue;
        uint64_t taste = table_stream(train, 't', param, data_row_id(train, param, sample));
        score += signed_unit(&taste);
    }
    return score > 0;
}
