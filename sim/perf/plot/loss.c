#include <inttypes.h>
#include <sys/param.h>

#include "sim/check/step_loss.h"
#include "sim/perf/plot/run_figures.h"
#include "sim/target/target.h"

struct loss_point {
    int stretch; /* counts the starts and rollbacks, from 1 */
    int launch;
    int64_t step;
    double loss;
};

typedef VEC(struct loss_point) loss_points;

/* Losses before a fresh or warm start are another history's. */
static size_t first_launch_of_history(const struct run *run)
{
    int first = (int)run->scenario->launches.count - 1;
    for (; first > 0 && !start_is_new_run(&run_job(run, first)->start); first--)
        if (start_may_be_warm(&run_job(run, first)->start) &&
            strcmp(run_job(run, first)->checkpoint.dir, run_job(run, first - 1)->checkpoint.dir) !=
                0)
            break;
    return first;
}

static loss_points collect_losses(const struct run *run, size_t first_launch)
{
    loss_points points = {0};
    int stretch = 0;
    for (size_t i = 0; i < run->records.count; i++) {
        const struct record *record = run->records.items[i];
        if ((size_t)record->launch < first_launch || record->second_job)
            continue;
        stretch += record->kind == EVENT_REBASED;
        if (record->kind == EVENT_APPLIED && record->role == 0)
            VEC_PUSH(&points,
                     {stretch, record->launch, record->state->progress.step, step_loss(run, i)});
    }
    return points;
}

/* The same launches up to `first`, which then meets no fault and runs to the job's last step. */
static int run_uninterrupted(const struct run *run, size_t first, loss_points *points,
                             struct error *error)
{
    struct scenario calm = *run->scenario;
    AUTO_FREE struct launch *launches =
        xmemdup(calm.launches.items, (first + 1) * sizeof *launches);
    launches[first].faults.count = 0;
    launches[first].job.train.steps = calm.launches.items[calm.launches.count - 1].job.train.steps;
    calm.launches.items = launches;
    calm.launches.count = first + 1;
    AUTO(run_free) struct run other;
    int result = target_run(&calm, &(struct target_options){.seed = run->seed}, &other, error);
    if (result == 0)
        *points = collect_losses(&other, first);
    return result;
}

static void set_verdict(struct figure *figure, const loss_points *actual, const loss_points *calm,
                        bool async)
{
    size_t compared = 0;
    VEC_EACH (point, actual) {
        size_t at = calm->count ? (size_t)(point->step - calm->items[0].step) : 0;
        if (at >= calm->count)
            continue;
        compared++;
        if (point->loss != calm->items[at].loss) {
            figure_set_text(figure, "verdict", "first differs at step %" PRId64 "%s", point->step,
                            async ? ", as any two runs in async mode may" : "");
            return;
        }
    }
    figure_set_text(figure, "verdict", "%s",
                    compared ? "the same at every step that both ran" : "no step to compare");
}

int loss_figure(const struct run *run, figures *list, struct error *error)
{
    size_t first = first_launch_of_history(run);
    AUTO_FREE loss_points calm = {0};
    if (run_uninterrupted(run, first, &calm, error) < 0)
        return -1;
    AUTO_FREE loss_points actual = collect_losses(run, first);
    struct figure *figure = figure_add(list, "loss", "loss.gp", "stretch\tstep\tloss\trun");
    run_captions(figure, run, "Loss");
    set_verdict(figure, &actual, &calm, run_job(run, (int)first)->train.mode == TRAIN_ASYNC);
    figure_set_number(figure, "steps", (double)MAX(calm.count, actual.count));
    VEC_EACH (point, &calm)
        figure_add_row(figure, "uninterrupted", "0\t%" PRId64 "\t%.9g", point->step, point->loss);
    AUTO(strings_free) strings stretches = {0};
    VEC_EACH (point, &actual) {
        if (point == actual.items || point[-1].stretch != point->stretch)
            VEC_PUSH(&stretches, xasprintf("launch %d, from step %" PRId64, point->launch + 1,
                                           point->step - 1));
        figure_add_row(figure, stretches.items[stretches.count - 1], "%zu\t%" PRId64 "\t%.9g",
                       stretches.count, point->step, point->loss);
    }
    figure_set_texts(figure, "stretches", &stretches);
    return 0;
}
