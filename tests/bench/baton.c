/*
 * baton LAUNCHES PROCESSES HAND_OFFS
 * The floor under a lockstep run: on one core, each launch forks its processes, and they pass a
 * futex round, HAND_OFFS times in all. They do nothing else.
 */
#include <err.h>
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void take_turns(atomic_uint *mine, atomic_uint *next, long turns)
{
    for (long turn = 0; turn < turns; turn++) {
        while (!atomic_exchange(mine, 0))
            if (syscall(SYS_futex, mine, FUTEX_WAIT, 0, NULL, NULL, 0) < 0 && errno != EAGAIN &&
                errno != EINTR)
                err(1, "futex");
        atomic_store(next, 1);
        if (syscall(SYS_futex, next, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
            err(1, "futex");
    }
}

static void launch(long processes, long turns)
{
    atomic_uint *batons = mmap(NULL, processes * sizeof *batons, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (batons == MAP_FAILED)
        err(1, "mmap");
    atomic_store(&batons[0], 1);
    for (long i = 0; i < processes; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            take_turns(&batons[i], &batons[(i + 1) % processes], turns);
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            errx(1, "a process failed");
}

int main(int argc, char **argv)
{
    long counts[3] = {0};
    for (int i = 0; i < 3; i++)
        if (argc != 4 || (counts[i] = strtol(argv[i + 1], NULL, 10)) < 1)
            errx(2, "usage: baton LAUNCHES PROCESSES HAND_OFFS");
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if (sched_setaffinity(0, sizeof here, &here) < 0)
        err(1, "sched_setaffinity");
    for (long i = 0; i < counts[0]; i++)
        launch(counts[1], counts[2] / counts[0] / counts[1]);
    return 0;
}
