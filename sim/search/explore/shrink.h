/* Makes a failing script smaller, for as long as it shows the same symptom. */
#pragma once
#include "sim/search/explore/attempt.h"
#include "sim/search/explore/crew.h"

struct shrinking {
    struct node *script;         /* replaced by each smaller one */
    const struct node *original; /* as the user wrote it */
    struct symptom symptom;
    struct hand *hand;
    int64_t runs;
    struct attempt best; /* of `script`; the caller frees both */
};

/* Stops early if the hand must. Fails if the harness does, or the script shows no such symptom. */
int shrink(struct shrinking *shrinking, struct error *error);
