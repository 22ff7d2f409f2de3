/* Moves state between stores of any partitions, matching parameters by name. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/model/store.h"

/*
 * Packs those of the store's `items` that belong on the shard `to`. With `only_loaded`, whatever
 * no checkpoint gave is left out.
 */
void store_pack(const struct store *store, unsigned items, bool only_loaded, struct partition to,
                struct buffer *out);

/*
 * Loads `items` of what was packed for this store's partition, as from its current source. A
 * parameter that the model lacks, or has in another size, is skipped.
 */
void store_unpack(struct store *store, unsigned items, const char *packed);
