#include "sim/search/explore/floor.h"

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
#include "sim/base/pool.h"
#include "sim/search/explore/tally.h"

enum { LAUNCHES_PER_BARE_LAUNCH = 8 };

/* The processes wake each other in a ring. Their parent, number 0, runs only first and last. */
struct turn_ring {
    int64_t hand_offs_left;
    struct doorbell bells[];
};

static int64_t cpu_time(int whose)
{
    struct rusage usage = {0};
    getrusage(whose, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

int64_t children_cpu_time(void)
{
    return cpu_time(RUSAGE_CHILDREN);
}

static void await_turn(struct doorbell *bell, uint32_t seen)
{
    while (atomic_load(&bell->rings) == seen)
        doorbell_wait(bell, seen, NEVER);
}

static _Noreturn void take_turns(struct turn_ring *ring, int64_t self, int64_t processes,
                                 pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    for (uint32_t seen = 0;; seen++) {
        await_turn(&ring->bells[self], seen);
        if (ring->hand_offs_left < 0)
            _exit(0);
        doorbell_ring(&ring->bells[--ring->hand_offs_left > 0 ? self % processes + 1 : 0]);
    }
}

/* Whole numbers whose mean over the bare launches is that of the real ones. */
static int64_t share(const struct floor_pace *pace, int64_t total)
{
    double mean = (double)total / (double)pace->launches;
    double index = (double)pace->bare_launches;
    return (int64_t)(mean * (index + 1)) - (int64_t)(mean * index);
}

static int run_bare_launch(const struct floor_pace *pace, struct error *error)
{
    int64_t processes = share(pace, pace->processes);
    size_t size = sizeof(struct turn_ring) + (processes + 1) * sizeof(struct doorbell);
    struct turn_ring *ring =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ring == MAP_FAILED)
        return fail(error, "cannot map memory: %s", strerror(errno));
    ring->hand_offs_left = MAX(1, share(pace, pace->hand_offs) - 1);
    cpu_set_t cores;
    bool pinned = pin_to_this_core(&cores);
    pid_t parent = getpid();
    AUTO_FREE pid_t *pids = xcalloc(processes, sizeof *pids);
    for (int64_t i = 0; i < processes; i++) {
        if ((pids[i] = allocator_fork()) < 0)
            die("cannot start a process: %s", strerror(errno));
        if (pids[i] == 0)
            take_turns(ring, i + 1, processes, parent);
    }
    doorbell_ring(&ring->bells[1]);
    await_turn(&ring->bells[0], 0);
    ring->hand_offs_left = -1;
    for (int64_t i = 0, kills = share(pace, pace->kills); i < processes; i++) {
        if (i >= kills)
            doorbell_ring(&ring->bells[i + 1]);
        if ((i < kills && kill(pids[i], SIGKILL) < 0) ||
            TEMP_FAILURE_RETRY(waitpid(pids[i], NULL, 0)) < 0)
            die("cannot end a process: %s", strerror(errno));
    }
    if (munmap(ring, size) < 0 || (pinned && sched_setaffinity(0, sizeof cores, &cores) < 0))
        return fail(error, "cannot measure the floor: %s", strerror(errno));
    return 0;
}

int floor_keep_pace(struct floor_pace *pace, json_t *tally, struct error *error)
{
    pace->launches += tally_get(tally, "launches");
    pace->processes += tally_get(tally, "processes");
    pace->kills += tally_get(tally, "kills");
    pace->hand_offs += tally_get(tally, "hand_offs");
    for (; pace->bare_launches * LAUNCHES_PER_BARE_LAUNCH < pace->launches; pace->bare_launches++) {
        int64_t began = monotonic_ns();
        int64_t cpu_before = cpu_time(RUSAGE_SELF) + children_cpu_time();
        if (run_bare_launch(pace, error) < 0)
            return -1;
        tally_count(tally, "bare_cpu", cpu_time(RUSAGE_SELF) + children_cpu_time() - cpu_before);
        tally_count(tally, "bare_time", monotonic_ns() - began);
        tally_count(tally, "bare_launches", 1);
    }
    return 0;
}

void floor_conclude(const json_t *tally, int64_t jobs, struct speed *speed)
{
    int64_t bare_launches = tally_get(tally, "bare_launches");
    if (bare_launches == 0)
        return;
    int64_t time = tally_get(tally, "bare_time") / jobs;
    int64_t cpu = tally_get(tally, "bare_cpu");
    double scale = (double)tally_get(tally, "launches") / (double)bare_launches;
    speed->time -= time;
    speed->cpu -= cpu;
    speed->floor_time = (int64_t)((double)time * scale);
    speed->floor_cpu = (int64_t)((double)cpu * scale);
}
