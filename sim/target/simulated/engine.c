#include "sim/target/target.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/target/simulated/damage.h"
#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/power.h"
#include "sim/target/simulated/scheduler.h"
#include "sim/target/simulated/scratch.h"
#include "sim/target/simulated/survey.h"

#define LARGE_STATE_BYTES (INT64_C(256) << 20)

/* A forked copy of the harness would share this memory with its parent, hence the owner. */
static struct {
    pid_t owner;
    struct segment *segment;
} spare;

static struct segment *take_segment(bool recycled, struct error *error)
{
    struct segment *segment = spare.segment;
    if (!recycled || !segment || spare.owner != getpid())
        return segment_create(SEGMENT_USUAL, error);
    spare.segment = NULL;
    return segment;
}

static void keep_segment(struct segment *segment)
{
    segment_destroy(spare.segment);
    segment_recycle(segment);
    spare.segment = segment;
    spare.owner = getpid();
}

/*
 * A host's own folder stands for its disk, which no power loss takes away. So those of all launches
 * are made before the model of the disk begins to follow the run.
 */
static int make_roots(const struct run *run, struct error *error)
{
    int status = fs_make_dirs(run->folder, error);
    VEC_EACH (launch, &run->scenario->launches) {
        for (size_t i = 0;
             status == 0 && launch->storage == STORAGE_LOCAL && i < launch->hosts.count; i++) {
            char *root = path_join(run->folder, launch->hosts.items[i]);
            status = fs_make_dirs(root, error);
            free(root);
        }
    }
    return status;
}

/*
 * Addresses in a segment are never used twice, and each life of each ps reserves them for all the
 * rows of its tables. A launch with large tables therefore has a segment of its own for them.
 */
static int choose_state_segment(struct world *world, struct error *error)
{
    bool large = ps_memory_size(&world->launch->job) > LARGE_STATE_BYTES;
    world->state_segment = large ? segment_create(SEGMENT_VAST, error) : world->segment;
    return world->state_segment ? 0 : -1;
}

static int list_checkpoints(struct supervisor *supervisor)
{
    stored_checkpoints stored = {0};
    int status =
        survey_checkpoints(supervisor, supervisor->world->launch->job.checkpoint.dir, &stored);
    VEC_EACH (checkpoint, &stored)
        VEC_PUSH(&supervisor->end->checkpoints, checkpoint->step);
    stored_checkpoints_free(&stored);
    return status;
}

static int conduct(struct supervisor *supervisor)
{
    struct world *world = supervisor->world;
    agent_record(&supervisor->agent, (struct record){.kind = RECORD_LAUNCH, .role = HARNESS});
    if (io_choose_engine(&world->io.engine, supervisor->error) < 0 ||
        choose_state_segment(world, supervisor->error) < 0 || damage_apply_all(supervisor) < 0 ||
        power_begin_launch(supervisor) < 0 || supervisor_run(supervisor) < 0)
        return -1;
    /* A kill in free mode may land inside a write, which then has no record. */
    if ((world->options.free && survey_files(supervisor, false) < 0) ||
        list_checkpoints(supervisor) < 0)
        return -1;
    agent_record(&supervisor->agent, (struct record){.kind = RECORD_ENDED,
                                                     .role = HARNESS,
                                                     .outcome = supervisor->end->outcome});
    survey_collect_records(supervisor);
    faults_list_unfired(supervisor);
    return 0;
}

static int run_launches(struct run *run, const struct target_options *options, struct error *error)
{
    struct world_clock clock = {monotonic_ns(), 0};
    struct power power = {0};
    int status = make_roots(run, error);
    for (size_t i = 0; status == 0 && i < run->scenario->launches.count; i++) {
        struct world *world =
            world_create(run, options, (int)i, &run->scenario->launches.items[i], clock);
        struct supervisor supervisor = {world,
                                        agent_create(world, world->supervisor, HARNESS),
                                        run,
                                        VEC_ADD(&run->launches),
                                        .power = &power,
                                        .error = error};
        status = conduct(&supervisor);
        agent_free(&supervisor.agent);
        if (world->state_segment != world->segment)
            segment_destroy(world->state_segment);
        clock.now = world->now +
                    (world->launch->restart_delay == NEVER ? SECOND : world->launch->restart_delay);
        run->hand_offs += world->hand_offs;
    }
    power_forget(&power);
    return status;
}

/* One task runs at a time, and waking it on another core costs more than its whole turn. */
bool pin_to_this_core(cpu_set_t *before)
{
    cpu_set_t one;
    int core = sched_getcpu();
    if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof *before, before) < 0)
        return false;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

static int prepare_and_run(struct run *run, const struct target_options *options,
                           struct error *error)
{
    run->folder = options->folder ? xstrdup(options->folder) : scratch_create(error);
    if (!run->folder || !(run->segment = take_segment(options->one_of_many, error)))
        return -1;
    cpu_set_t cores;
    bool pinned = !options->free && pin_to_this_core(&cores);
    int status = run_launches(run, options, error);
    if (pinned && sched_setaffinity(0, sizeof cores, &cores) < 0 && status == 0)
        return fail_errno(error, errno, "cannot leave the core that the run was pinned to");
    return status;
}

/* The machine's limits can strike at any call, in any process, so the advice is added here. */
static void advise(struct error *error)
{
    static const struct {
        int cause;
        const char *advice;
    } limits[] = {
        {ENOSPC, "free some space, or set TMPDIR to a larger disk"},
        {EDQUOT, "free some space, or set TMPDIR to a larger disk"},
        {EMFILE, "raise the limit with ulimit -n"},
        {EAGAIN, "raise the limit on processes with ulimit -u"},
    };
    struct error plain = *error;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (plain.code == limits[i].cause)
            error_format(error, "%s; %s", plain.text, limits[i].advice);
}

int target_run(const struct scenario *scenario, const struct target_options *options,
               struct run *run, struct error *error)
{
    *run = (struct run){scenario, options->seed, options->free, .owns_folder = !options->folder};
    /* A role that exits must not print what the harness had buffered. */
    if (fflush(NULL) != 0)
        return fail_errno(error, errno, "cannot write the report");
    if (prepare_and_run(run, options, error) == 0) {
        run->recycles_segment = options->one_of_many;
        return 0;
    }
    advise(error);
    return -1;
}

void run_free(struct run *run)
{
    struct error error;
    if (run->owns_folder && run->folder && fs_remove_tree(run->folder, &error) < 0)
        fprintf(stderr, "ckptsim: %s\n", error.text);
    free(run->folder);
    VEC_EACH (end, &run->launches) {
        VEC_FREE(&end->checkpoints);
        VEC_FREE(&end->memory);
        VEC_EACH (unfired, &end->unfired)
            free(unfired->sentence);
        VEC_FREE(&end->unfired);
    }
    VEC_FREE(&run->launches);
    VEC_FREE(&run->records);
    if (run->recycles_segment)
        keep_segment(run->segment);
    else
        segment_destroy(run->segment);
    *run = (struct run){0};
}
