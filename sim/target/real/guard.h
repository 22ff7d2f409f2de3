/*
 * Keeps a traced command from changing a folder of the user's. A copied checkpoint may hold the
 * absolute path of its original, and a trainer that prunes old checkpoints would then delete that.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/target/real/calls.h"

struct guard {
    const char *folder;
    struct digest_map inodes;
};

int guard_start(struct guard *guard, const char *folder, struct error *error);
void guard_free(struct guard *guard);

/* Fails if the call, which has not yet run, would change the folder. */
int guard_check(const struct guard *guard, const struct call *call, struct error *error);
