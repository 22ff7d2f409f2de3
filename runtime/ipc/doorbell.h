/*
 * Wakes a process that waits for work, as a device's doorbell register does. It is a futex in
 * shared memory. A waiter reads `rings`, looks for work and only then waits, so it misses no ring.
 */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

struct doorbell {
    _Atomic uint32_t rings;
};

void doorbell_ring(struct doorbell *bell);
/* Returns once `rings` is not `seen`, after `timeout` ns (NEVER: no limit), or for no reason. */
void doorbell_wait(struct doorbell *bell, uint32_t seen, int64_t timeout);
