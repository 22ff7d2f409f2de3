/*
 * Programs pick the newest checkpoint by its ctime too. No call sets one, so the files of a copy
 * are changed once more, in the order in which their originals last changed.
 */
#pragma once
#include "runtime/base/buffer.h"
#include "sim/disk/crash.h"

/* For the state as it has been built in `folder`. Whatever changes afterwards is newer still. */
int ctimes_order_state(const struct disk_state *state, const char *folder, struct error *error);
/* The same for a copy of a real folder. */
int ctimes_order_copy(const char *original, const char *copy, struct error *error);
/* Appends shell commands that do it for a copy of the state in `folder`. */
void ctimes_script(const struct disk_state *state, const char *folder, struct buffer *script);
