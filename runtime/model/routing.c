#include "runtime/model/routing.h"

#include <sha2.h>
#include <xxhash.h>

int route_name_hash(const char *name, int shards)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)name, strlen(name));
    SHA256Final(digest, &context);
    int remainder = 0;
    for (size_t i = 0; i < sizeof digest; i++) {
        remainder = (32 * remainder + (digest[i] >> 4)) % shards;
        remainder = (32 * remainder + (digest[i] & 15)) % shards;
    }
    return remainder;
}

int route_param(const struct model *model, int param, struct routing routing, int shards)
{
    const struct param *spec = &model->params.items[param];
    if (spec->table && routing.rows == ROWS_BY_ID)
        return EVERY_SHARD;
    return routing.names == ROUTE_NAME_HASH ? route_name_hash(spec->name, shards) : param % shards;
}

uint64_t routing_fingerprint(const struct model *model, struct routing routing, int shards)
{
    uint64_t hash = shards;
    for (size_t i = 0; i < model->params.count; i++) {
        const char *name = model->params.items[i].name;
        hash =
            XXH3_64bits_withSeed(name, strlen(name), hash + route_param(model, i, routing, shards));
    }
    return hash;
}
