/* The simulated job's methods as a target. */
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/base/rng.h"
#include "sim/base/pool.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/launch_cache.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"

#define LARGE_STATE_BYTES (INT64_C(256) << 20)

static struct sim_launch *sim_of(struct live_launch *live)
{
    return (struct sim_launch *)live;
}

static void add_tasks(struct sim_launch *sim, int64_t origin, int64_t now)
{
    struct arena *arena = &sim->live.harness.arena;
    int tasks = task_count(&sim->live.spec->job) + 1;
    int roles = cluster_roles(&sim->live.spec->job.cluster);
    sim->executor = sim->live.options->in_process ? &in_process_executor : &process_executor;
    sim->schedule = (struct schedule){
        .supervisor = tasks - 1,
        .supervisor_pid = getpid(),
        .origin = origin,
        .now = now,
        .rng = rng_derive(sim->live.options->seed, sim->live.index),
        .turn = tasks - 1,
        .wake_at = arena_allocate(arena, tasks * sizeof *sim->schedule.wake_at),
    };
    sim->tasks = arena_allocate(arena, tasks * sizeof *sim->tasks);
    sim->roles = arena_allocate(arena, roles * sizeof *sim->roles);
    for (int task = 0; task < tasks; task++)
        sim->schedule.wake_at[task] = NEVER;
    for (int role = 0; role < roles; role++)
        sim->roles[role].heap = -1;
}

static void prepare(struct live_launch *live, const struct live_launch *previous)
{
    struct sim_launch *sim = sim_of(live);
    const struct sim_launch *before = (const struct sim_launch *)previous;
    if (before) {
        int64_t delay = previous->spec->restart_delay;
        add_tasks(sim, before->schedule.origin,
                  before->schedule.now + (delay == NEVER ? SECOND : delay));
        sim->replay = before->replay;
    } else {
        add_tasks(sim, monotonic_ns(), 0);
    }
    unsigned needs = live->options->wants_disk_log ? TARGET_POWER_LOSS : 0;
    for (size_t i = live->index; i < live->run->scenario->launches.count; i++)
        VEC_EACH (fault, &live->run->scenario->launches.items[i].faults)
            needs |= fault->type->needs;
    sim->storage = arena_allocate(&live->harness.arena, sizeof *sim->storage);
    *sim->storage = (struct storage_state){.io = live->spec->io,
                                           .power_may_fail = needs & TARGET_POWER_LOSS,
                                           .names_may_lag = needs & TARGET_LATE_NAMES};
    for (size_t i = live->index + 1; i < live->run->scenario->launches.count; i++)
        sim->storage->warm_start_follows |= start_may_be_warm(&run_job(live->run, (int)i)->start);
}

/* In lockstep one task runs at a time, and waking it on another core costs more than its turn. */
static int run_pinned(struct sim_launch *sim)
{
    cpu_set_t cores;
    bool pinned =
        !sim->live.options->free && !sim->live.options->in_process && pin_to_this_core(&cores);
    int status = supervisor_run(sim);
    if (pinned && sched_setaffinity(0, sizeof cores, &cores) < 0 && status == 0)
        return fail_errno(sim->live.error, errno,
                          "cannot leave the core that the run was pinned to");
    return status;
}

static int launch(struct live_launch *live)
{
    struct sim_launch *sim = sim_of(live);
    if ((!live->options->in_process &&
         io_choose_engine(&sim->storage->io.engine, live->error) < 0) ||
        disk_replay_begin(&sim->replay, live, sim->storage->power_may_fail) < 0)
        return -1;
    /*
     * Addresses in a segment are never used twice, and each life of each ps reserves them for all
     * the rows of its tables. A launch with large tables therefore has a segment of its own.
     */
    bool large = ps_memory_size(&live->spec->job) > LARGE_STATE_BYTES;
    sim->state_segment = large ? segment_create(SEGMENT_VAST, live->error) : live->run->segment;
    if (!sim->state_segment)
        return -1;
    int status = launch_cache_run(sim, run_pinned);
    if (large)
        segment_destroy(sim->state_segment);
    /* A kill in free mode may land inside a write, which then has no record. */
    return status == 0 && live->options->free ? history_scan_storage(live, false) : status;
}

static void finish(struct live_launch *last)
{
    disk_replay_free(&sim_of(last)->replay);
}

static int64_t now(const struct live_launch *live)
{
    return scheduler_now((const struct sim_launch *)live);
}

static bool kill_role(struct live_launch *live, int role)
{
    if (role != ALL_ROLES)
        return supervisor_kill(sim_of(live)->supervisor, role);
    supervisor_end(sim_of(live)->supervisor, OUTCOME_KILLED);
    return true;
}

static bool terminate(struct live_launch *live, int role, int64_t grace)
{
    (void)role; /* the reader allows only all */
    struct supervisor *supervisor = sim_of(live)->supervisor;
    supervisor->kill_at = MIN(supervisor->kill_at, now(live) + grace);
    supervisor_tell_chief(supervisor, MESSAGE_TERMINATE);
    return true;
}

static struct disk_log *disk_log(struct live_launch *live)
{
    struct disk_replay *replay = &sim_of(live)->replay;
    return disk_replay_catch_up(replay, live) < 0 ? NULL : replay->log;
}

static void end_input(struct live_launch *live)
{
    supervisor_tell_chief(sim_of(live)->supervisor, MESSAGE_END_OF_INPUT);
}

/*
 * In lockstep the first job stands still until the second has ended. In free mode it runs on,
 * though its exits and faults are not handled meanwhile.
 */
static bool run_second_job(struct live_launch *live, const struct launch *spec, int id)
{
    struct sim_launch *first = sim_of(live);
    if (atomic_load(&first->roles[cluster_chief(&live->spec->job.cluster)].exited))
        return false;
    struct launch_end end = {0};
    struct live_launch fields = *live;
    fields.spec = spec;
    fields.second_job = id;
    fields.end = &end;
    struct sim_launch *second = sim_of(launch_create(fields));
    add_tasks(second, first->schedule.origin, first->schedule.now);
    second->storage = first->storage;
    second->state_segment = first->state_segment;
    live->broken = supervisor_run(second) < 0;
    history_append(&second->live.harness,
                   (struct record){.kind = RECORD_ENDED, .role = HARNESS, .outcome = end.outcome});
    VEC_FREE(&end.memory);
    scheduler_skip_to(first, second->schedule.now);
    network_announce_change(&first->supervisor->task);
    return !live->broken;
}

const struct target simulated_target = {
    .name = "the simulated job",
    .features = TARGET_POWER_LOSS | TARGET_END_OF_INPUT | TARGET_SECOND_JOB | TARGET_MESSAGES |
                TARGET_FILE_CLOCK | TARGET_LATE_NAMES | TARGET_SLOWDOWN | TARGET_SAVES,
    .launch_size = sizeof(struct sim_launch),
    .prepare = prepare,
    .launch = launch,
    .finish = finish,
    .now = now,
    .kill = kill_role,
    .terminate = terminate,
    .list_checkpoints = checkpoints_list,
    .find_files = checkpoints_find_files,
    .find_save_files = checkpoints_find_save_files,
    .disk_log = disk_log,
    .end_input = end_input,
    .run_second_job = run_second_job,
};
