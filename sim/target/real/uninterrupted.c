/*
 * The runs without faults. Checkpoints may hold their own paths, so each takes place in the run's
 * own folder, whose content is set aside meanwhile.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/text.h"
#include "sim/disk/ctimes.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/real.h"
#include "sim/target/real/save_watch.h"

/* For a run that has neither `watchdog` nor a run before it to go by. */
#define FIRST_TIME_LIMIT (1800 * SECOND)

int64_t baseline_time_limit(const struct run *run, const struct real_baseline *baseline)
{
    const struct scenario *scenario = run->scenario;
    const struct real_sweep *sweep = run->real->context->sweep;
    if (scenario->watchdog_given)
        return scenario->watchdog;
    if (!baseline || !baseline->first.spec || baseline->first.outcome == OUTCOME_HANG)
        return FIRST_TIME_LIMIT;
    int64_t cold_ns = sweep && !preload_is_serving(sweep->preload) ? sweep->cold_run_ns : 0;
    return default_time_limit(MAX(baseline->first.ended - baseline->first.began, cold_ns));
}

static int make_dir(const struct launch *spec, const char *dir, struct error *error)
{
    const char *initial = spec->real.initial;
    if (!initial)
        return fs_make_dirs(dir, error);
    AUTO_FREE char *parent = xstrndup(dir, path_last_name(dir) - dir);
    if (fs_make_dirs(parent, error) < 0 || fs_copy_tree(initial, dir, error) < 0)
        return -1;
    return ctimes_order_copy(initial, dir, error);
}

int job_folders_make(const struct real_context *context, const struct launch *spec,
                     struct error *error)
{
    const struct workspace *workspace = &context->workspace;
    int made = 0;
    if (fs_remove_tree(workspace->tmp, error) < 0)
        return -1;
    for (int role = 0; role < cluster_roles(&spec->job.cluster); role++) {
        AUTO_FREE char *logged = role_logged_dir(spec, role, spec->job.checkpoint.dir);
        AUTO_FREE char *dir = path_join(workspace->disk, logged);
        AUTO_FREE char *tmp = spec->storage == STORAGE_LOCAL
                                  ? path_join(workspace->tmp, spec->hosts.items[role])
                                  : xstrdup(workspace->tmp);
        struct stat info;
        bool is_missing = lstat(dir, &info) < 0;
        made |= is_missing;
        if ((is_missing && make_dir(spec, dir, error) < 0) || fs_make_dirs(tmp, error) < 0)
            return -1;
    }
    return made;
}

static int copy_sources(const struct launch *spec, const char *kept, const char *disk,
                        struct error *error)
{
    VEC_EACH (source, &spec->job.start.from)
        for (int role = 0; role < cluster_roles(&spec->job.cluster); role++) {
            AUTO_FREE char *logged = role_logged_dir(spec, role, source->dir);
            AUTO_FREE char *from = path_join(kept, logged), *to = path_join(disk, logged);
            AUTO_FREE char *parent = xstrndup(to, path_last_name(to) - to);
            struct stat info;
            if (lstat(from, &info) == 0 && lstat(to, &info) < 0 &&
                (fs_make_dirs(parent, error) < 0 || fs_copy_tree(from, to, error) < 0))
                return -1;
        }
    return 0;
}

static int run_in_place(const struct side_run *side, const char *kept, struct real_launch *out,
                        struct error *error)
{
    struct real_context *context = side->run->real->context;
    const struct workspace *workspace = &context->workspace;
    if (fs_make_dirs(workspace->disk, error) < 0 ||
        (side->state && disk_state_write(side->state, workspace->disk, error) < 0) ||
        (side->copies_sources && copy_sources(side->spec, kept, workspace->disk, error) < 0) ||
        job_folders_make(context, side->spec, error) < 0)
        return -1;
    struct recording recording;
    struct recorder *recorder =
        recorder_open(workspace->disk, workspace->tmp, workspace->scratch, &recording, error);
    int status = -1;
    if (recorder) {
        status = job_run_start(&(struct job_run){
            context, out, NULL, recorder, &recording, monotonic_ns(),
            !side->run->scenario->watchdog_given, error, side->start, side->order});
        recorder_close(recorder);
        VEC_PUSH(&side->run->real->logs, recording.log);
        recording.log = NULL;
    }
    recording_free(&recording);
    return status;
}

int side_run_start(const struct side_run *side, struct real_launch *out, struct error *error)
{
    const struct workspace *workspace = &side->run->real->context->workspace;
    *out = (struct real_launch){side->spec,
                                .time_limit = baseline_time_limit(side->run, side->baseline),
                                .baseline = side->baseline};
    AUTO_FREE char *kept = path_join(workspace->job, "kept");
    if (rename(workspace->disk, kept) < 0)
        return fs_cannot(error, "move", workspace->disk);
    int status = run_in_place(side, kept, out, error);
    struct error unused, *later = status < 0 ? &unused : error;
    if (fs_remove_tree(workspace->disk, later) < 0 ||
        (rename(kept, workspace->disk) < 0 && fs_cannot(later, "move", kept) < 0))
        return status ?: -1;
    return status;
}

void saves_find_alone(struct real_launch *launch)
{
    const struct launch *spec = launch->spec;
    AUTO_FREE char *dir =
        role_logged_dir(spec, cluster_chief(&spec->job.cluster), spec->job.checkpoint.dir);
    struct save_layout layout;
    save_layout_learn(&layout, launch->ops, dir, &(strings){0}, NULL);
    saves_mark_unwatched(launch, &layout);
    save_layout_free(&layout);
}

int real_rerun(const struct run *run, int launch, const struct disk_state *state,
               struct real_launch *out, struct error *error)
{
    const struct real_launch *like = &run->real->launches.items[launch];
    struct side_run side = {run, like->spec, like->baseline, state,
                            .order = {launch_hash_seed(like)}};
    /* What a further uninterrupted run disagrees on is no longer compared, so that one is cold. */
    if (state)
        side.start = forking_choose(run->real->context, like->spec);
    int status = side_run_start(&side, out, error);
    if (status == 0 && like->baseline)
        saves_mark_unwatched(out, &like->baseline->layout);
    else if (status == 0)
        saves_find_alone(out);
    return status;
}

int side_run_resume(struct side_run side, size_t after, struct real_launch *out,
                    struct error *error)
{
    struct disk_crash *crash = disk_crash_new(side.baseline->first.ops.log,
                                              &(struct disk_crash_options){DISK_KILL, after});
    struct disk_state state;
    disk_crash_state(crash, 0, &state);
    disk_crash_free(crash);
    side.state = &state;
    int status = side_run_start(&side, out, error);
    disk_state_free(&state);
    return status;
}

/* An evaluator may keep pace with the saves in one run, and skip some in the next. */
static void leave_out_evaluations(struct real_baseline *baseline)
{
    const struct real_launch *first = &baseline->first;
    AUTO(saves_free) real_saves saves;
    saves_find(&baseline->layout, first->ops, &saves);
    VEC_EACH (save, &saves)
        VEC_EACH (file, &save->files) {
            int role = first->origins.items[file->after - 1 - first->ops.first].role;
            if (role != HARNESS && role_kind(&first->spec->job.cluster, role) == CKPTSIM_EVALUATOR)
                save_layout_leave_out(&baseline->layout, first->ops, file->path);
        }
}

static void learn_layout(const struct live_launch *live, struct real_baseline *baseline)
{
    AUTO_FREE char *scratch = path_join(live->run->real->context->workspace.job, "save");
    struct real_launch *runs[] = {&baseline->first, &baseline->second, &baseline->resume_finished,
                                  &baseline->resume_midway};
    const struct launch *spec = baseline->first.spec;
    AUTO_FREE char *dir =
        role_logged_dir(spec, cluster_chief(&spec->job.cluster), spec->job.checkpoint.dir);
    /* What a fresh run reads too, such as the source of a warm start, is in none of its saves. */
    for (size_t i = 2; i < COUNT_OF(runs); i++)
        VEC_EACH (path, &runs[i]->read)
            if (spec->real.initial || strings_index(&baseline->first.read, *path) < 0)
                VEC_PUSH(&baseline->read, xstrdup(*path));
    names_sort_unique(&baseline->read);
    save_layout_free(&baseline->layout);
    save_layout_learn(&baseline->layout, baseline->first.ops, dir, &baseline->read, scratch);
    leave_out_evaluations(baseline);
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        if (runs[i]->spec)
            saves_mark_unwatched(runs[i], &baseline->layout);
}

/* Repeats as forks the resume from `after` and the second run, each to be held against its own. */
static int try_forks(struct live_launch *live, struct side_run side, size_t after)
{
    const struct real_baseline *baseline = side.baseline;
    const struct real_launch *colds[] = {&baseline->resume_midway, &baseline->second};
    int status = forking_serve(live, baseline);
    side.start = PYTHON_FORKED;
    for (size_t i = 0; i < COUNT_OF(colds) && status >= 0 &&
                       preload_is_serving(live->run->real->context->preload);
         i++) {
        struct real_launch forked;
        status = i == 0 ? side_run_resume(side, after, &forked, live->error)
                        : side_run_start(&side, &forked, live->error);
        if (status == 0)
            status = forking_control(live, colds[i], &forked);
        real_launch_free(&forked);
    }
    return status < 0 ? status : 0;
}

/* The second run comes last, so that times in whole seconds are less likely to agree by luck. */
static int make_baseline(struct live_launch *live, struct real_baseline *baseline)
{
    struct side_run side = {live->run, live->spec, baseline, .copies_sources = true};
    const struct real_launch *first = &baseline->first;
    bool learns = forking_prepare(live);
    side.start = learns ? PYTHON_LEARNING : PYTHON_COLD;
    size_t midway_end = 0;
    struct real_launch made;
    /* A sweep has tried the orders of sets by itself, and its runs are all to be forks. */
    side.order.hash_seed = live->options->sweep ? 0 : FIRST_HASH_SEED;
    int status = side_run_start(&side, &made, live->error);
    side.order.hash_seed = 0;
    baseline->first = made;
    if (status < 0)
        return status;
    learn_layout(live, baseline);
    if (first->outcome != OUTCOME_COMPLETED)
        return 0;
    if (first->saves.count > 0)
        status = side_run_resume(side, first->ops.end, &baseline->resume_finished, live->error);
    if (status == 0)
        learn_layout(live, baseline);
    if (status == 0 && first->saves.count > 0) {
        baseline->midway = (int)(first->saves.count + 1) / 2;
        midway_end = first->saves.items[baseline->midway - 1].end ?: first->ops.end;
        status = side_run_resume(side, midway_end, &baseline->resume_midway, live->error);
    }
    if (status == 0)
        status = side_run_start(&side, &baseline->second, live->error);
    if (status == 0)
        learn_layout(live, baseline);
    if (status == 0 && learns)
        status = try_forks(live, side, midway_end);
    return status ?: set_order_search(live, baseline, side, midway_end);
}

static bool same_strings(const strings *one, const strings *other)
{
    for (size_t i = 0; i < one->count && i < other->count; i++)
        if (strcmp(one->items[i], other->items[i]) != 0)
            return false;
    return one->count == other->count;
}

static bool same_paths(const struct launch *one, const struct launch *other)
{
    return strcmp(one->job.checkpoint.dir, other->job.checkpoint.dir) == 0 &&
           one->storage == other->storage &&
           (one->storage == STORAGE_SHARED || same_strings(&one->hosts, &other->hosts));
}

bool launches_run_same_job(const struct launch *one, const struct launch *other)
{
    const struct cluster *a = &one->job.cluster, *b = &other->job.cluster;
    bool same = same_paths(one, other) && one->real.form == other->real.form && a->ps == b->ps &&
                a->workers == b->workers && a->evaluator == b->evaluator &&
                a->named_chief == b->named_chief && one->ends_with == other->ends_with &&
                (one == other || one->job.start.from.count + other->job.start.from.count == 0);
    for (int role = 0; same && role < cluster_roles(a); role++)
        same =
            same_strings(&role_command_of(one, role)->words, &role_command_of(other, role)->words);
    return same;
}

static const struct real_baseline *find_baseline(const struct run *run, const struct launch *spec,
                                                 bool (*fits)(const struct launch *,
                                                              const struct launch *))
{
    for (size_t i = 0; run && i < run->real->baselines.count; i++)
        if (fits(run->real->baselines.items[i]->first.spec, spec))
            return run->real->baselines.items[i];
    return run ? find_baseline(run->real->context->like, spec, fits) : NULL;
}

int baseline_provide(struct live_launch *live, const struct real_baseline **baseline)
{
    const struct launch *spec = live->spec;
    const struct run *like = live->options->like;
    *baseline = find_baseline(live->run, spec, launches_run_same_job);
    bool has_run = live->run->real->launches.items[live->index].processes.count > 0;
    if (live->run->scenario->launches.count == 1 && spec->faults.count == 0 &&
        !live->options->for_sweep && !has_run)
        return 0;
    if (!*baseline) {
        struct real_baseline *made = xcalloc(1, sizeof *made);
        made->first.spec = spec;
        made->first.outcome = OUTCOME_HANG; /* so that its time limit follows no run */
        VEC_PUSH(&live->run->real->baselines, made);
        int status = make_baseline(live, made);
        if (status < 0)
            return status;
        *baseline = made;
    }
    /* A command that can only resume fails on an empty folder, and goes by the job before it. */
    if ((*baseline)->first.outcome != OUTCOME_COMPLETED)
        *baseline =
            find_baseline(like, spec, same_paths) ?: find_baseline(live->run, spec, same_paths);
    return 0;
}
