#include "sim/target/target.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/memory_fs.h"
#include "sim/base/status.h"
#include "sim/target/faults.h"
#include "sim/target/scratch.h"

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
            AUTO_FREE char *root = path_join(run->folder, launch->hosts.items[i]);
            status = fs_make_dirs(root, error);
        }
    }
    return status;
}

static int check_features(const struct scenario *scenario, const struct target *target,
                          struct error *error)
{
    VEC_EACH (launch, &scenario->launches)
        VEC_EACH (fault, &launch->faults)
            if (fault->type->needs & ~target->features)
                return refuse(error, "%s: %s does not support the fault %s", fault->place,
                              target->name, fault->type->name);
    return 0;
}

static const struct target *target_of(const struct scenario *scenario)
{
    return scenario_is_real(scenario) ? &real_target : &simulated_target;
}

int target_check(const struct scenario *scenario, struct error *error)
{
    return check_features(scenario, target_of(scenario), error);
}

static int run_launch(struct live_launch *live)
{
    history_append(&live->harness, (struct record){.kind = RECORD_LAUNCH, .role = HARNESS});
    int status = faults_apply_before(live) < 0 ? -1 : live->target->launch(live);
    if (status < 0)
        return status;
    AUTO(stored_checkpoints_free) stored_checkpoints stored = {0};
    if (live->target->list_checkpoints)
        status = live->target->list_checkpoints(live, live->spec->job.checkpoint.dir, &stored);
    VEC_EACH (checkpoint, &stored)
        VEC_PUSH(&live->end->checkpoints, checkpoint->step);
    if (status < 0)
        return -1;
    history_append(
        &live->harness,
        (struct record){.kind = RECORD_ENDED, .role = HARNESS, .outcome = live->end->outcome});
    history_collect(live);
    faults_list_unfired(live);
    return 0;
}

static int run_launches(const struct target *target, const struct target_options *options,
                        struct run *run, struct error *error)
{
    if (target->begin && target->begin(run, options, error) < 0)
        return -1;
    if (!target->begin)
        run->folder = options->in_process ? memory_fs_make_scratch()
                      : options->folder   ? xstrdup(options->folder)
                                          : scratch_create(error);
    if (!run->folder ||
        !(run->segment = options->segment ?: take_segment(options->one_of_many, error)))
        return -1;
    struct live_launch *live = NULL;
    int status = make_roots(run, error);
    for (int i = 0; status == 0 && (size_t)i < run->scenario->launches.count; i++) {
        const struct live_launch *previous = live;
        live = launch_create((struct live_launch){target, options, run,
                                                  &run->scenario->launches.items[i], i,
                                                  .end = VEC_ADD(&run->launches), .error = error});
        target->prepare(live, previous);
        status = run_launch(live);
        if (status == 0 && options->has_seen_enough &&
            options->has_seen_enough(options->context, run))
            break;
    }
    if (live)
        target->finish(live);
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
    const struct target *target = options->target ?: target_of(scenario);
    if (check_features(scenario, target, error) < 0)
        return STATUS_REFUSED;
    /* A role that exits must not print what the harness had buffered. */
    if (fflush(NULL) != 0)
        return fail_errno(error, errno, "cannot write the report");
    int status = run_launches(target, options, run, error);
    if (status == 0) {
        run->recycles_segment = options->one_of_many;
        return 0;
    }
    advise(error);
    return status == STATUS_REFUSED ? status : -1;
}

void run_free(struct run *run)
{
    struct error error;
    if (run->real)
        real_target.release(run);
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
