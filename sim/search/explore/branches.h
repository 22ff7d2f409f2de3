/*
 * Runs a sweep's injections without replaying what they have in common. Those in one launch make
 * one scenario but for its last fault, so that scenario is read once, and its runs share a prefix.
 */
#pragma once
#include "sim/search/explore/sweep.h"
#include "sim/target/simulated/shared_prefix.h"

/* The caller sets the first three, and zeroes the rest. */
struct branches {
    const struct sweep *sweep;
    struct sandbox *sandbox;
    struct launch_cache *launch_cache; /* may be NULL */
    VEC(struct trunk *) trunks;
    size_t snapshot_bytes;
};

/*
 * As attempt_run, for the script that sweep_script makes of that injection. The attempt holds only
 * until the sandbox is next used.
 */
int branches_run(struct branches *branches, size_t injection, const struct node *script,
                 struct attempt *attempt, struct error *error);
void branches_free(struct branches *branches);
