#include "runtime/ipc/doorbell.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"

void doorbell_ring(struct doorbell *bell)
{
    atomic_fetch_add(&bell->rings, 1);
    if (syscall(SYS_futex, &bell->rings, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
        die("cannot wake a process: %s", strerror(errno));
}

void doorbell_wait(struct doorbell *bell, uint32_t seen, int64_t timeout)
{
    struct timespec limit = {timeout / SECOND, timeout % SECOND};
    if (atomic_load(&bell->rings) == seen &&
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT, seen, timeout == NEVER ? NULL : &limit, NULL,
                0) < 0 &&
        errno != EAGAIN && errno != EINTR && errno != ETIMEDOUT)
        die("cannot wait: %s", strerror(errno));
}
