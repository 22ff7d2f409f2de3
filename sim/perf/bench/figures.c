#include "sim/perf/bench/figures.h"

#include <inttypes.h>

#include "sim/perf/bench/benchmarks.h"

#define GIB 0x1p30
#define MIB 0x1p20

/* Everything that saves and restores. ckptsim comes first. */
static const struct contender {
    const char *name;
    enum metric times[2]; /* save, restore */
} contenders[] = {
    {"ckptsim", {METRIC_SAVE, METRIC_RESTORE}},
    {"fio", {METRIC_FIO_WRITE, METRIC_FIO_READ}},
    {"fio, huge pages", {METRIC_HUGE_FIO_WRITE, METRIC_HUGE_FIO_READ}},
    {"safetensors", {METRIC_SAFETENSORS_SAVE, METRIC_SAFETENSORS_RESTORE}},
    {"PyTorch DCP", {METRIC_DCP_SAVE, METRIC_DCP_RESTORE}},
    {"torch.save", {METRIC_TORCH_SAVE, METRIC_TORCH_RESTORE}},
};

typedef VEC(const struct bench_result *) result_group;

static bool has(const struct bench_result *result, enum metric metric)
{
    return result->samples[metric].count > 0;
}

static struct spread speed(const struct bench_result *result, enum metric metric)
{
    struct spread time = bench_spread(result, metric);
    double size = (double)result->settings.size / GIB;
    return (struct spread){size / time.median, size / time.most, size / time.least};
}

static struct spread scaled(const struct bench_result *result, enum metric metric, double unit)
{
    struct spread spread = bench_spread(result, metric);
    return (struct spread){spread.median / unit, spread.least / unit, spread.most / unit};
}

static void set_captions(struct figure *figure, const char *heading,
                         const struct bench_result *result)
{
    struct error unreachable;
    const struct benchmark *benchmark = benchmark_find(result->benchmark, &unreachable);
    AUTO_FREE char *settings = bench_describe(&result->settings, benchmark);
    figure_set_text(figure, "heading", "%s%s%s (%s)", heading, benchmark->axis ? " by " : "",
                    benchmark->axis ? benchmark->axis : "", settings);
    figure_set_text(figure, "note", "median and range of %zu, on %s",
                    result->samples[METRIC_SAVE].count, result->machine);
}

struct bar_chart {
    struct figure *figure;
    strings names;
};

static struct bar_chart start_bars(figures *list, const char *name, const char *heading,
                                   const struct bench_result *result, const char *value_format)
{
    struct figure *figure =
        figure_add(list, name, "bars.gp", "panel\tbar\tours\tmedian\tleast\tmost\tname");
    set_captions(figure, heading, result);
    figure_set_text(figure, "value_format", "%s", value_format);
    return (struct bar_chart){figure};
}

/* The first panel's bar starts a new row. */
static void add_bar(struct bar_chart *chart, int panel, const char *name, bool ours,
                    struct spread value)
{
    if (panel == 1)
        VEC_PUSH(&chart->names, xstrdup(name));
    figure_add_row(chart->figure, name, "%d\t%zu\t%d\t%.6g\t%.6g\t%.6g", panel, chart->names.count,
                   ours, value.median, value.least, value.most);
}

static void add_speed_bars(struct bar_chart *chart, const char *name,
                           const struct contender *contender, const struct bench_result *result)
{
    if (!has(result, contender->times[0]) || !has(result, contender->times[1]))
        return;
    for (int i = 0; i < 2; i++)
        add_bar(chart, 1 + i, name, contender == contenders, speed(result, contender->times[i]));
}

/* `axis` is NULL for the two panels of speed. */
static void finish_bars(struct bar_chart *chart, const char *axis)
{
    AUTO(strings_free) strings panels = {0};
    VEC_PUSH(&panels, xstrdup(axis ? axis : "durable save, GiB/s"));
    if (!axis)
        VEC_PUSH(&panels, xstrdup("cold restore, GiB/s"));
    figure_set_texts(chart->figure, "panels", &panels);
    figure_set_texts(chart->figure, "bars", &chart->names);
    figure_set_number(chart->figure, "height", 170 + 44 * (double)chart->names.count);
    strings_free(&chart->names);
}

/* One bar for each of ckptsim's results, then the others from the first result. */
static void draw_speed_bars(const struct benchmark *benchmark, const result_group *group,
                            figures *list)
{
    struct bar_chart chart =
        start_bars(list, benchmark->name, "Save and restore", group->items[0], "%.2f");
    VEC_EACH (result, group) {
        AUTO_FREE char *name = benchmark->axis ? benchmark_value(benchmark, &(*result)->settings)
                                               : xstrdup(contenders[0].name);
        add_speed_bars(&chart, name, &contenders[0], *result);
    }
    for (size_t i = 1; i < COUNT_OF(contenders); i++)
        add_speed_bars(&chart, contenders[i].name, &contenders[i], group->items[0]);
    finish_bars(&chart, NULL);
}

static void draw_stall(const struct bench_result *result, figures *list)
{
    static const struct {
        const char *name;
        enum metric metric;
    } rows[] = {{"ckptsim, blocking", METRIC_SAVE},     {"ckptsim, background", METRIC_STALL},
                {"delta, blocking", METRIC_DELTA_SAVE}, {"delta, background", METRIC_DELTA_STALL},
                {"one memcpy", METRIC_MEMCPY},          {"DCP save", METRIC_DCP_SAVE},
                {"DCP async_save", METRIC_DCP_STALL}};
    struct bar_chart chart = start_bars(list, result->settings.deltas ? "delta-stall" : "stall",
                                        "Training stall", result, "%.0f ms");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (has(result, rows[i].metric))
            add_bar(&chart, 1, rows[i].name, metrics[rows[i].metric].judged,
                    scaled(result, rows[i].metric, 1e-3));
    finish_bars(&chart, "milliseconds that training stands still");
}

static void draw_memory(const struct bench_result *result, figures *list)
{
    static const char *const names[] = {"blocking: all ps", "blocking: all workers",
                                        "background: all ps", "background: all workers"};
    struct bar_chart chart = start_bars(list, "memory", "Memory by role", result, "%.0f MiB");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_bar(&chart, 1, names[i], true, scaled(result, METRIC_PS_MEMORY + i, MIB));
    figure_set_number(chart.figure, "mark", (double)result->settings.size / MIB);
    figure_set_text(chart.figure, "mark_text", "the state");
    finish_bars(&chart, "peak resident memory, MiB");
}

static int compare_positions(const void *left, const void *right, void *context)
{
    const struct benchmark *benchmark = context;
    int64_t a = benchmark->position(&(*(const struct bench_result *const *)left)->settings);
    int64_t b = benchmark->position(&(*(const struct bench_result *const *)right)->settings);
    return COMPARE(a, b);
}

/* Gives whether the contender was measured at all. */
static bool add_series(struct figure *figure, size_t series, const struct contender *contender,
                       const struct benchmark *benchmark, const result_group *group)
{
    bool any = false;
    for (int panel = 1; panel <= 2; panel++) {
        for (size_t i = 0; i < group->count; i++) {
            const struct bench_result *result = group->items[i];
            if (!has(result, contender->times[panel - 1]))
                continue;
            struct spread value = speed(result, contender->times[panel - 1]);
            figure_add_row(figure, contender->name, "%d\t%zu\t%zu\t%" PRId64 "\t%.6g\t%.6g\t%.6g",
                           panel, series, i + 1, benchmark->position(&result->settings),
                           value.median, value.least, value.most);
            any = true;
        }
    }
    return any;
}

static void draw_speed_lines(const struct benchmark *benchmark, result_group *group, figures *list)
{
    qsort_r(group->items, group->count, sizeof *group->items, compare_positions, (void *)benchmark);
    struct figure *figure = figure_add(list, benchmark->name, "speeds.gp",
                                       "panel\tseries\ttick\tx\tmedian\tleast\tmost\tname");
    AUTO(strings_free) strings ticks = {0};
    AUTO(strings_free) strings series = {0};
    VEC_EACH (result, group)
        VEC_PUSH(&ticks, benchmark_value(benchmark, &(*result)->settings));
    for (size_t i = 0; i < COUNT_OF(contenders); i++)
        if (add_series(figure, series.count + 1, &contenders[i], benchmark, group))
            VEC_PUSH(&series, xstrdup(contenders[i].name));
    set_captions(figure, "Save and restore", group->items[0]);
    figure_set_text(figure, "axis", "%s", benchmark->axis);
    figure_set_texts(figure, "ticks", &ticks);
    figure_set_texts(figure, "series", &series);
}

/* Each of the three panels sets a chain's figure beside that of a full checkpoint. */
static void draw_delta_lines(const struct benchmark *benchmark, result_group *group, figures *list)
{
    static const char *const names[] = {"with deltas", "full checkpoint"};
    qsort_r(group->items, group->count, sizeof *group->items, compare_positions, (void *)benchmark);
    struct figure *figure = figure_add(list, benchmark->name, "deltas.gp",
                                       "panel\tseries\ttick\tx\tmedian\tleast\tmost\tname");
    AUTO(strings_free) strings ticks = {0};
    for (int line = 0; line < 6; line++) {
        for (size_t i = 0; i < group->count; i++) {
            const struct bench_result *result = group->items[i];
            double size = (double)result->settings.size / MIB;
            const struct spread values[] = {
                scaled(result, METRIC_DELTA_SAVE, 1e-3),    scaled(result, METRIC_SAVE, 1e-3),
                scaled(result, METRIC_DELTA_BYTES, MIB),    {size, size, size},
                scaled(result, METRIC_CHAIN_RESTORE, 1e-3), scaled(result, METRIC_RESTORE, 1e-3)};
            figure_add_row(figure, names[line % 2], "%d\t%d\t%zu\t%" PRId64 "\t%.6g\t%.6g\t%.6g",
                           line / 2 + 1, line % 2 + 1, i + 1,
                           benchmark->position(&result->settings), values[line].median,
                           values[line].least, values[line].most);
        }
    }
    VEC_EACH (result, group)
        VEC_PUSH(&ticks, benchmark_value(benchmark, &(*result)->settings));
    set_captions(figure, "Costs", group->items[0]);
    figure_set_text(figure, "axis", "%s", benchmark->axis);
    figure_set_texts(figure, "ticks", &ticks);
}

static void draw_delta_bars(const struct bench_result *result, figures *list)
{
    static const enum metric rows[] = {METRIC_SAVE, METRIC_DELTA_SAVE, METRIC_RESTORE,
                                       METRIC_CHAIN_RESTORE};
    struct bar_chart chart = start_bars(list, "delta", "Deltas", result, "%.0f ms");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        add_bar(&chart, 1, metrics[rows[i]].label, i % 2, scaled(result, rows[i], 1e-3));
    finish_bars(&chart, "milliseconds");
}

static int check_deltas(const struct benchmark *benchmark, const result_group *group,
                        struct error *error)
{
    VEC_EACH (result, group)
        if (!(*result)->settings.deltas ||
            (benchmark->position && benchmark->position(&(*result)->settings) < 1) ||
            !has(*result, METRIC_DELTA_SAVE) || !has(*result, METRIC_DELTA_BYTES) ||
            !has(*result, METRIC_CHAIN_RESTORE))
            return fail(error, "a result of `bench %s` lacks the figures of its deltas",
                        benchmark->name);
    return 0;
}

static int draw_group(const struct benchmark *benchmark, result_group *group, figures *list,
                      struct error *error)
{
    if (!benchmark->axis && group->count > 1)
        return fail(error, "there are %zu results of `bench %s`; plot one at a time", group->count,
                    benchmark->name);
    if (benchmark->saves_deltas && check_deltas(benchmark, group, error) < 0)
        return -1;
    if (benchmark->saves_deltas && benchmark->axis)
        draw_delta_lines(benchmark, group, list);
    else if (benchmark->saves_deltas)
        draw_delta_bars(group->items[0], list);
    else if (benchmark->position)
        draw_speed_lines(benchmark, group, list);
    else
        draw_speed_bars(benchmark, group, list);
    if (!benchmark->axis) {
        draw_stall(group->items[0], list);
        if (!benchmark->saves_deltas)
            draw_memory(group->items[0], list);
    }
    return 0;
}

int bench_figures(const bench_results *results, figures *list, struct error *error)
{
    VEC_EACH (result, results)
        if (!benchmark_find(result->benchmark, error))
            return -1;
    int outcome = 0;
    for (const struct benchmark *each = benchmarks; each->name && outcome == 0; each++) {
        AUTO_FREE result_group group = {0};
        VEC_EACH (result, results)
            if (strcmp(result->benchmark, each->name) == 0)
                VEC_PUSH(&group, result);
        if (group.count)
            outcome = draw_group(each, &group, list, error);
    }
    return outcome;
}
