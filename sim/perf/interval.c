#include "sim/perf/interval.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/parse.h"

enum { FAILURES = 50000, CURVE_POINTS = 120 };
#define MAX_STEPS 1e15
#define NEARLY_BEST 0.99

struct simulation {
    const struct job_costs *costs;
    double *uptimes; /* from each failure to the next */
    double total;
};

/*
 * One time from each of FAILURES equally likely slices of the exponential distribution. Every
 * interval meets the same failures, so the curve is smooth and needs no seed.
 */
static struct simulation draw_failures(const struct job_costs *costs)
{
    struct simulation simulation = {costs, xcalloc(FAILURES, sizeof(double))};
    for (int i = 0; i < FAILURES; i++) {
        simulation.uptimes[i] = -costs->mtbf * log((i + 0.5) / FAILURES);
        simulation.total += simulation.uptimes[i];
    }
    return simulation;
}

static struct interval simulate(const struct simulation *simulation, int64_t steps)
{
    const struct job_costs *costs = simulation->costs;
    double work = (double)steps * costs->step;
    double first_durable = costs->restart + work + costs->stall + costs->background;
    double period = fmax(work, costs->background) + costs->stall;
    double checkpoints = 0;
    for (int i = 0; i < FAILURES && simulation->uptimes[i] >= first_durable; i++)
        checkpoints += 1 + floor((simulation->uptimes[i] - first_durable) / period);
    return (struct interval){steps, checkpoints * work / simulation->total};
}

static int64_t to_steps(const struct job_costs *costs, double seconds)
{
    return llround(fmin(fmax(seconds / costs->step, 1), MAX_STEPS));
}

/* Simulates intervals from `low` to `high` steps, evenly spaced on a log scale. */
static void sweep(const struct simulation *simulation, int64_t low, int64_t high,
                  struct advice *advice)
{
    advice->curve.count = 0;
    for (int64_t i = 0, last = 0; i <= CURVE_POINTS; i++) {
        int64_t steps =
            llround((double)low * pow((double)high / (double)low, (double)i / CURVE_POINTS));
        if (steps == last)
            continue;
        struct interval tried = simulate(simulation, last = steps);
        VEC_PUSH(&advice->curve, tried);
        if (tried.useful > advice->best.useful)
            advice->best = tried;
    }
}

/* The interval furthest from the best, on the way to `limit`, that is nearly as good. */
static int64_t nearly_best(const struct simulation *simulation, struct interval best, int64_t limit)
{
    int64_t good = best.steps;
    while (llabs(limit - good) > 1) {
        int64_t middle = good + (limit - good) / 2;
        if (simulate(simulation, middle).useful >= NEARLY_BEST * best.useful)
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

struct advice interval_advise(const struct job_costs *costs, int64_t current_steps)
{
    struct simulation simulation = draw_failures(costs);
    struct advice advice = {*costs, .best.steps = 1, .young = sqrt(2 * costs->stall * costs->mtbf),
                            .daly = daly_optimum(costs->stall, costs->mtbf)};
    advice.at_daly = simulate(&simulation, to_steps(costs, advice.daly));
    if (current_steps)
        advice.current = simulate(&simulation, current_steps);

    int64_t longest = to_steps(costs, 4 * costs->mtbf) + 1;
    sweep(&simulation, 1, longest, &advice);
    double spacing = pow((double)longest, 1.0 / CURVE_POINTS);
    sweep(&simulation, MAX(1, (int64_t)((double)advice.best.steps / spacing)),
          (int64_t)((double)advice.best.steps * spacing) + 1, &advice);
    const struct interval others[] = {advice.at_daly, advice.current};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].useful > advice.best.useful)
            advice.best = others[i];

    /* This last sweep is the curve that is drawn. */
    int64_t shown = current_steps ? current_steps : advice.best.steps;
    sweep(&simulation, MAX(1, MIN(advice.best.steps / 50, shown / 2)),
          MAX(advice.best.steps * 50, shown * 2), &advice);
    advice.fewest_steps = nearly_best(&simulation, advice.best, 0);
    advice.most_steps = nearly_best(&simulation, advice.best, MAX(longest, advice.best.steps));
    free(simulation.uptimes);
    return advice;
}

static struct short_text seconds_text(double seconds)
{
    return format_duration(llround(seconds * SECOND));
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

void interval_figure(const struct advice *advice, figures *list)
{
    const struct job_costs *costs = &advice->costs;
    struct figure *figure =
        figure_add(list, "interval", "interval.gp", "steps\tminutes\tuseful_percent");
    figure_set_text(figure, "heading", "Useful work by checkpoint interval");
    figure_set_text(figure, "note",
                    "step %s, save %s (training stops for %s), restart %s, "
                    "a failure every %s",
                    seconds_text(costs->step).text,
                    seconds_text(costs->stall + costs->background).text,
                    seconds_text(costs->stall).text, seconds_text(costs->restart).text,
                    seconds_text(costs->mtbf).text);
    mark(figure, advice, "best", advice->best);
    mark(figure, advice, "current", advice->current);
    figure_set_number(figure, "daly_minutes", advice->daly / 60);
    figure_set_text(figure, "daly_text", "Young/Daly optimum: %.1f min", advice->daly / 60);
    VEC_EACH (point, &advice->curve)
        figure_add_row(figure, NULL, "%" PRId64 "\t%.6g\t%.4f", point->steps,
                       interval_minutes(advice, point->steps), 100 * point->useful);
}
