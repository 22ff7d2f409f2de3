#include "sim/base/interrupt.h"

#include <errno.h>
#include <signal.h>

#include "runtime/base/alloc.h"

static volatile sig_atomic_t caught;

static void remember(int signal_number)
{
    caught = signal_number;
}

void interrupt_catch(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = remember};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before;
        /* nohup asks for SIGHUP to stay ignored. */
        if (signals[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 &&
            before.sa_handler == SIG_IGN)
            continue;
        if (sigaction(signals[i], &action, NULL) < 0)
            die("cannot catch signal %d: %s", signals[i], strerror(errno));
    }
}

int interrupted(void)
{
    return caught;
}
