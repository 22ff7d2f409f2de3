/* Makes a failing script smaller, for as long as it shows the same cause. */
#pragma once
#include "sim/base/pool.h"
#include "sim/search/explore/attempt.h"

struct shrinking {
    struct node *script;         /* replaced by each smaller one */
    const struct node *original; /* as the user wrote it */
    struct cause cause;
    struct pool_worker *worker;
    int64_t runs;
    struct attempt best; /* of `script`; the caller frees both */
};

/* Stops early if the worker must. Fails if the harness does, or the script does not show the cause.
 */
int shrink(struct shrinking *shrinking, struct error *error);
