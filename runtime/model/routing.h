/* Which shard holds a tensor or a row. */
#pragma once
#include "runtime/model/model.h"

enum name_routing { ROUTE_ROUND_ROBIN, ROUTE_NAME_HASH };
enum row_routing { ROWS_BY_ID, ROWS_TOGETHER };

struct routing {
    enum name_routing names;
    enum row_routing rows; /* together: a table goes whole, by its name, like a dense tensor */
};

/* One shard of a partition of the model. */
struct partition {
    struct routing routing;
    int shard, shards;
};

#define WHOLE_MODEL ((struct partition){.shards = 1})
enum { EVERY_SHARD = -1 };

/* The SHA-256 hex digest of the name, read as a number in base 32, modulo `shards`. */
int route_name_hash(const char *name, int shards);

/* The shard that holds the parameter, or EVERY_SHARD if row `id` is on shard id % shards. */
int route_param(const struct model *model, int param, struct routing routing, int shards);

/* The shard that holds a row, given what route_param says of its parameter. */
static inline int route_row(int owner, int64_t id, int shards)
{
    return owner == EVERY_SHARD ? (int)(id % shards) : owner;
}

/* Equal for two jobs if shard i of one holds just what shard i of the other does. */
uint64_t routing_fingerprint(const struct model *model, struct routing routing, int shards);
