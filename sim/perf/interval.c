#include "sim/perf/interval.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/parse.h"

enum { CURVE_POINTS = 120, MAX_FULL_EVERY = 1000 };
#define MAX_STEPS 1e15
#define NEARLY_BEST 0.99
/* A longer chain keeps more files and has more to lose, so it must gain more than this leaves. */
#define AS_GOOD 0.9999

/* The sum of exp(i * rate) for i from 0 to count - 1. */
static double geometric_sum(double rate, int64_t count)
{
    return fabs(rate) < 1e-300 ? (double)count : expm1((double)count * rate) / expm1(rate);
}

/*
 * The exact expectation. Times are in units of the mtbf, so the job outlives a time t with the
 * chance exp(-t). Take the span from one restart's first durable checkpoint to the next's. It
 * yields one checkpoint, and each later one with the chance of living to see it durable. It ends
 * with a failure and as many attempts as it takes to get through a restart, the work and a full
 * save. How long a restart is depends on how many deltas the last checkpoint had behind it.
 */
static struct interval evaluate(const struct job_costs *costs, int64_t steps, int64_t full_every)
{
    double work = (double)steps * costs->step;
    int64_t deltas = full_every - 1;
    double after_full = fmax(work, costs->full.background);
    double period = (fmax(work, costs->delta.background) + costs->delta.stall) / costs->mtbf;
    double cycle = (after_full + costs->full.stall) / costs->mtbf + (double)deltas * period;
    /* Both sums are over one cycle. Later cycles scale them alike, which cancels. */
    double checkpoints = 1;
    double attempts = -expm1(-cycle);
    if (deltas > 0) {
        double first =
            (after_full - costs->full.background + save_seconds(costs->delta)) / costs->mtbf;
        double last = first + (double)(deltas - 1) * period;
        double link = costs->delta_restore / costs->mtbf;
        checkpoints += exp(-first) * geometric_sum(-period, deltas);
        attempts = -expm1(-first) -
                   exp(link - first) * expm1(-period) * geometric_sum(link - period, deltas - 1) -
                   exp((double)deltas * link - last) * expm1(last - cycle);
    }
    attempts *= exp((costs->restart + work + save_seconds(costs->full)) / costs->mtbf);
    double useful = checkpoints * work / (attempts * costs->mtbf);
    return (struct interval){steps, full_every, isfinite(useful) ? useful : 0};
}

static int64_t to_steps(const struct job_costs *costs, double seconds)
{
    return llround(fmin(fmax(seconds / costs->step, 1), MAX_STEPS));
}

/* The `point`th of the intervals from `low` to `high` steps, evenly spaced on a log scale. */
static int64_t steps_at(int64_t low, int64_t high, int point)
{
    return llround((double)low * pow((double)high / (double)low, (double)point / CURVE_POINTS));
}

static int64_t longest_interval(const struct job_costs *costs)
{
    return to_steps(costs, 4 * costs->mtbf) + 1;
}

/* Each pass searches between the neighbours of the last one's best. */
static struct interval best_interval(const struct job_costs *costs, int64_t full_every)
{
    struct interval best = {1, full_every};
    int64_t low = 1;
    int64_t high = longest_interval(costs);
    for (int pass = 0; pass < 4; pass++) {
        for (int point = 0; point <= CURVE_POINTS; point++) {
            struct interval tried = evaluate(costs, steps_at(low, high, point), full_every);
            if (tried.useful > best.useful)
                best = tried;
        }
        double spacing = pow((double)high / (double)low, 1.0 / CURVE_POINTS);
        low = MAX(1, (int64_t)((double)best.steps / spacing));
        high = (int64_t)((double)best.steps * spacing) + 1;
    }
    return best;
}

/* The best interval of the shortest chain that is as good as any. */
static struct interval best_chain(const struct job_costs *costs)
{
    AUTO_FREE struct interval *tried = xcalloc(MAX_FULL_EVERY, sizeof *tried);
    double most = 0;
    for (int i = 0; i < MAX_FULL_EVERY; i++) {
        tried[i] = best_interval(costs, i + 1);
        most = fmax(most, tried[i].useful);
    }
    const struct interval *chosen = tried;
    while (chosen->useful < AS_GOOD * most)
        chosen++;
    return *chosen;
}

/* The interval furthest from the best, on the way to `limit`, that is nearly as good. */
static int64_t nearly_best(const struct job_costs *costs, struct interval best, int64_t limit)
{
    int64_t good = best.steps;
    while (llabs(limit - good) > 1) {
        int64_t middle = good + (limit - good) / 2;
        if (evaluate(costs, middle, best.full_every).useful >= NEARLY_BEST * best.useful)
            good = middle;
        else
            limit = middle;
    }
    return good;
}

/* Daly's higher-order estimate (2006), which unlike Young's (1974) holds for slow saves too. */
static double daly_optimum(double save, double mtbf)
{
    double ratio = save / (2 * mtbf);
    return ratio >= 1 ? mtbf : sqrt(2 * save * mtbf) * (1 + sqrt(ratio) / 3 + ratio / 9) - save;
}

static void trace_curve(struct advice *advice)
{
    int64_t best = advice->best.steps;
    int64_t shown = advice->current.steps ?: best;
    for (int64_t point = 0, last = 0; point <= CURVE_POINTS; point++) {
        int64_t steps =
            steps_at(MAX(1, MIN(best / 50, shown / 2)), MAX(best * 50, shown * 2), (int)point);
        if (steps != last)
            VEC_PUSH(&advice->curve, evaluate(&advice->costs, steps, advice->best.full_every));
        last = steps;
    }
}

struct advice interval_advise(const struct job_costs *costs, struct interval current)
{
    struct advice advice = {*costs, .only_full = best_interval(costs, 1),
                            .young = sqrt(2 * costs->full.stall * costs->mtbf),
                            .daly = daly_optimum(costs->full.stall, costs->mtbf)};
    advice.best = saves_deltas(costs) ? best_chain(costs) : advice.only_full;
    if (current.steps)
        advice.current = evaluate(costs, current.steps, current.full_every);
    if (advice.current.useful > advice.best.useful)
        advice.best = advice.current;
    trace_curve(&advice);
    advice.fewest_steps = nearly_best(costs, advice.best, 0);
    advice.most_steps =
        nearly_best(costs, advice.best, MAX(longest_interval(costs), advice.best.steps));
    return advice;
}

static struct short_text seconds_text(double seconds)
{
    return format_duration(llround(seconds * SECOND));
}

static void describe_save(struct buffer *text, const char *name, struct save_costs save)
{
    buffer_printf(text, ", %s %s", name, seconds_text(save_seconds(save)).text);
    if (save.background > 0)
        buffer_printf(text, " (stall %s)", seconds_text(save.stall).text);
}

char *interval_describe_costs(const struct job_costs *costs)
{
    struct buffer text = {0};
    buffer_printf(&text, "step %s", seconds_text(costs->step).text);
    describe_save(&text, "save", costs->full);
    if (saves_deltas(costs))
        describe_save(&text, "delta", costs->delta);
    buffer_printf(&text, ", restart %s", seconds_text(costs->restart).text);
    if (saves_deltas(costs))
        buffer_printf(&text, " and %s a delta", seconds_text(costs->delta_restore).text);
    return buffer_take(&text);
}

static void mark(struct figure *figure, const struct advice *advice, const char *which,
                 struct interval interval)
{
    char variable[32];
    double minutes = interval_minutes(advice, interval.steps);
    snprintf(variable, sizeof variable, "%s_minutes", which);
    figure_set_number(figure, variable, minutes);
    snprintf(variable, sizeof variable, "%s_percent", which);
    figure_set_number(figure, variable, 100 * interval.useful);
    snprintf(variable, sizeof variable, "%s_text", which);
    figure_set_text(figure, variable, "%s: %" PRId64 " steps, %.1f min, %.1f%%", which,
                    interval.steps, minutes, 100 * interval.useful);
}

void interval_figure(const struct advice *advice, const char *whose, figures *list)
{
    const struct job_costs *costs = &advice->costs;
    struct figure *figure =
        figure_add(list, "interval", "interval.gp", "steps\tminutes\tuseful_percent");
    AUTO_FREE char *times = interval_describe_costs(costs);
    figure_set_text(figure, "heading", "Useful work by checkpoint interval, with %s times", whose);
    figure_set_text(figure, "note", "%s, a failure every %s", times,
                    seconds_text(costs->mtbf).text);
    if (saves_deltas(costs))
        figure_set_text(figure, "curve_text", "expected, with full_every: %" PRId64,
                        advice->best.full_every);
    else
        figure_set_text(figure, "curve_text", "expected");
    mark(figure, advice, "best", advice->best);
    mark(figure, advice, "current", advice->current);
    figure_set_number(figure, "daly_minutes", advice->daly / 60);
    figure_set_text(figure, "daly_text", "Young/Daly optimum%s: %.1f min",
                    saves_deltas(costs) ? " without deltas" : "", advice->daly / 60);
    VEC_EACH (point, &advice->curve)
        figure_add_row(figure, NULL, "%" PRId64 "\t%.6g\t%.4f", point->steps,
                       interval_minutes(advice, point->steps), 100 * point->useful);
}
