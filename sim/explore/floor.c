#include "sim/explore/floor.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/allocator.h"
#include "runtime/base/clock.h"
#include "runtime/ipc/doorbell.h"
#include "sim/engine/engine.h"
#include "sim/explore/crew.h"
#include "sim/explore/tally.h"

enum { MOST_LAUNCHES = 1000 };

/* The baton goes round the processes. Number 0, their parent, has it only first and last. */
struct relay {
    int64_t hand_offs_left;
    struct doorbell bells[];
};

int64_t children_cpu_time(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static void await_ring(struct doorbell *bell, uint32_t seen)
{
    while (atomic_load(&bell->rings) == seen)
        doorbell_wait(bell, seen, NEVER);
}

static _Noreturn void run_leg(struct relay *relay, int64_t self, int64_t processes, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    for (uint32_t seen = 0;; seen++) {
        await_ring(&relay->bells[self], seen);
        if (relay->hand_offs_left < 0)
            _exit(0);
        doorbell_ring(&relay->bells[--relay->hand_offs_left > 0 ? self % processes + 1 : 0]);
    }
}

/* Whole numbers whose mean over the launches is the tally's. */
static int64_t share(const json_t *tally, const char *key, int64_t launch)
{
    double mean = (double)tally_get(tally, key) / (double)tally_get(tally, "launches");
    return (int64_t)(mean * (double)(launch + 1)) - (int64_t)(mean * (double)launch);
}

static int launch_nothing(void *tally, int64_t launch, struct hand *hand, struct error *error)
{
    (void)hand;
    int64_t processes = share(tally, "processes", launch);
    size_t size = sizeof(struct relay) + (processes + 1) * sizeof(struct doorbell);
    struct relay *relay =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (relay == MAP_FAILED)
        return fail(error, "cannot map memory: %s", strerror(errno));
    relay->hand_offs_left = MAX(1, share(tally, "hand_offs", launch) - 1);
    cpu_set_t cores;
    bool pinned = pin_to_this_core(&cores);
    pid_t parent = getpid();
    pid_t *pids = xcalloc(processes, sizeof *pids);
    for (int64_t i = 0; i < processes; i++) {
        if ((pids[i] = allocator_fork()) < 0)
            die("cannot start a process: %s", strerror(errno));
        if (pids[i] == 0)
            run_leg(relay, i + 1, processes, parent);
    }
    doorbell_ring(&relay->bells[1]);
    await_ring(&relay->bells[0], 0);
    relay->hand_offs_left = -1;
    for (int64_t i = 0, kills = share(tally, "kills", launch); i < processes; i++) {
        if (i >= kills)
            doorbell_ring(&relay->bells[i + 1]);
        if ((i < kills && kill(pids[i], SIGKILL) < 0) ||
            TEMP_FAILURE_RETRY(waitpid(pids[i], NULL, 0)) < 0)
            die("cannot end a process: %s", strerror(errno));
    }
    free(pids);
    if (munmap(relay, size) < 0 || (pinned && sched_setaffinity(0, sizeof cores, &cores) < 0))
        return fail(error, "cannot measure the floor: %s", strerror(errno));
    return 0;
}

int floor_measure(const json_t *tally, int jobs, struct speed *speed, struct error *error)
{
    int64_t launches = tally_get(tally, "launches");
    struct crew_job job = {jobs, MIN(launches, MOST_LAUNCHES), NEVER, (void *)tally,
                           launch_nothing};
    struct crew_end end;
    int64_t began = monotonic_ns();
    int64_t cpu_before = children_cpu_time();
    int status = crew_run(&job, &end, error);
    if (status == 0 && end.finished > 0) {
        double scale = (double)launches / (double)end.finished;
        speed->floor_time = (int64_t)((double)(monotonic_ns() - began) * scale);
        speed->floor_cpu = (int64_t)((double)(children_cpu_time() - cpu_before) * scale);
    }
    return status;
}
