/* The real job's methods as a target. */
#include "sim/target/real/real.h"

#include "sim/base/fs.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/save_watch.h"
#include "sim/target/scratch.h"

struct real_live {
    struct live_launch live;
    struct job_run *job; /* while it runs */
    bool lost_power;
};

static struct job_run *job_of(struct live_launch *live)
{
    return ((struct real_live *)live)->job;
}

static int begin(struct run *run, const struct target_options *options, struct error *error)
{
    struct real_context *context = xcalloc(1, sizeof *context);
    run->real = xcalloc(1, sizeof *run->real);
    run->real->context = context;
    run->owns_folder = false;
    context->owns_workspace = !options->like && !options->sweep;
    context->like = options->like;
    context->judged = &run->scenario->launches.items[0].real;
    context->origin = monotonic_ns();
    if (options->sweep) {
        context->workspace = *options->sweep->workspace;
        context->sweep = options->sweep;
        context->preload = options->sweep->preload;
    } else if (options->like) {
        const struct real_context *like = options->like->real->context;
        context->workspace = like->workspace;
        context->preload = like->preload;
        context->forked_job = options->compare_fork ? like->forked_job : NULL;
    } else {
        char *scratch = scratch_create_on_disk(error);
        if (!scratch)
            return -1;
        workspace_lay_out(&context->workspace, scratch);
        if (!(context->preload = preload_open(&context->workspace, error)))
            return -1;
    }
    run->folder = xstrdup(context->workspace.disk);
    context->private_folder = fs_make_scratch(context->workspace.scratch, error);
    return context->private_folder ? workspace_clear(&context->workspace, error) : -1;
}

static void stop_recording(struct real_context *context)
{
    if (!context->recorder)
        return;
    recorder_close(context->recorder);
    context->recorder = NULL;
    context->recording.log = NULL; /* the history has it */
    recording_free(&context->recording);
}

static int start_recording(struct live_launch *live)
{
    struct real_context *context = live->run->real->context;
    const struct workspace *workspace = &context->workspace;
    stop_recording(context);
    context->recorder = recorder_open(workspace->disk, workspace->tmp, workspace->scratch,
                                      &context->recording, live->error);
    if (!context->recorder) {
        recording_free(&context->recording);
        return -1;
    }
    VEC_PUSH(&live->run->real->logs, context->recording.log);
    return 0;
}

static void release(struct run *run)
{
    struct real_context *context = run->real->context;
    struct error error;
    stop_recording(context);
    real_history_free(run->real);
    if (context->owns_workspace)
        preload_close(context->preload);
    if ((context->private_folder && fs_remove_tree(context->private_folder, &error) < 0) ||
        (context->owns_workspace && workspace_destroy(&context->workspace, &error) < 0))
        fprintf(stderr, "ckptsim: %s\n", error.text);
    if (context->forked_run)
        run_free(context->forked_run);
    free(context->forked_run);
    free(context->private_folder);
    free(context);
    free(run->real);
}

static void prepare(struct live_launch *live, const struct live_launch *previous)
{
    VEC_PUSH(&live->run->real->launches, {live->spec});
    if (live->spec->before.count > 0 || (previous && ((struct real_live *)previous)->lost_power))
        stop_recording(live->run->real->context);
}

static int64_t now(const struct live_launch *live)
{
    return monotonic_ns() - live->run->real->context->origin;
}

/* An operation's time is taken before the faults see it, so times order the two. */
static void list_faults(struct live_launch *live, struct real_launch *launch)
{
    history_collect(live);
    VEC_EACH (each, &live->run->records) {
        const struct record *record = *each;
        size_t before = 0;
        if (record->launch == live->index && record->kind == RECORD_DAMAGE)
            VEC_PUSH(&launch->damaged, {record->fault_index, xstrdup(record->path)});
        if (record->launch != live->index || record->kind != RECORD_FAULT)
            continue;
        while (before < launch->origins.count && launch->origins.items[before].time <= record->time)
            before++;
        VEC_PUSH(&launch->fired, {record->fault_index, launch->ops.first + before, record->time});
    }
}

/* A lone launch without faults needs the uninterrupted runs only if it leaves saves to judge. */
static int find_saves_afterwards(struct live_launch *live, struct real_launch *launch)
{
    struct real_context *context = live->run->real->context;
    int64_t before = monotonic_ns();
    int status =
        launch->outcome == OUTCOME_COMPLETED ? baseline_provide(live, &launch->baseline) : 0;
    context->origin += monotonic_ns() - before;
    if (status == 0 && launch->baseline)
        saves_mark_unwatched(launch, &launch->baseline->layout);
    else if (status == 0)
        saves_find_alone(launch);
    return status;
}

static int launch(struct live_launch *live)
{
    struct real_context *context = live->run->real->context;
    struct real_launch *launch = &live->run->real->launches.items[live->index];
    const struct scenario *scenario = live->run->scenario;
    int made = job_folders_make(context, live->spec, live->error);
    int status = made < 0 ? -1 : role_check_storage(context, live->spec, live->error);
    /* The history's clock stands still during the runs without faults. */
    int64_t before = monotonic_ns();
    if (status < 0 || (status = baseline_provide(live, &launch->baseline)) < 0)
        return status;
    context->origin += monotonic_ns() - before;
    if (job_folders_make(context, live->spec, live->error) < 0 ||
        ((made || !context->recorder) && start_recording(live) < 0))
        return -1;

    launch->time_limit = baseline_time_limit(live->run, launch->baseline);
    struct job_run job = {context,
                          launch,
                          live,
                          context->recorder,
                          &context->recording,
                          context->origin,
                          !scenario->watchdog_given,
                          live->error};
    job.start = forking_choose(context, live->spec);
    job.order.hash_seed = launch_hash_seed(launch);
    job.begins_training = live->index == 0;
    ((struct real_live *)live)->job = &job;
    status = job_run_start(&job);
    ((struct real_live *)live)->job = NULL;
    if (status < 0 || live->broken)
        return status ?: -1;
    if (!launch->baseline && (status = find_saves_afterwards(live, launch)) < 0)
        return status;
    list_faults(live, launch);
    live->end->outcome = launch->outcome;
    return 0;
}

static void finish(struct live_launch *last)
{
    stop_recording(last->run->real->context);
}

static bool kill_role(struct live_launch *live, int role)
{
    return job_run_kill(job_of(live), role);
}

static bool kill_caller(struct live_launch *live)
{
    return job_run_kill_caller(job_of(live));
}

static bool terminate(struct live_launch *live, int role, int64_t grace)
{
    return job_run_terminate(job_of(live), role, grace);
}

static struct disk_log *disk_log(struct live_launch *live)
{
    ((struct real_live *)live)->lost_power = true;
    return job_run_log(job_of(live));
}

bool real_can_isolate(const struct run *like, int workers)
{
    const struct workspace *workspace = &like->real->context->workspace;
    struct error unused;
    return workspace_make_slots(workspace, workers, &unused) == 0 &&
           workspace_can_isolate(workspace);
}

int real_isolate(const struct run *like, int worker, struct error *error)
{
    return workspace_isolate(&like->real->context->workspace, worker, error);
}

const struct target real_target = {
    .name = "a real job",
    .features = TARGET_POWER_LOSS | TARGET_SAVES | TARGET_TMPDIR,
    .launch_size = sizeof(struct real_live),
    .begin = begin,
    .release = release,
    .prepare = prepare,
    .launch = launch,
    .finish = finish,
    .now = now,
    .kill = kill_role,
    .kill_caller = kill_caller,
    .terminate = terminate,
    .find_save_files = real_find_save_files,
    .disk_log = disk_log,
};
