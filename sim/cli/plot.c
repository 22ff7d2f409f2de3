#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/cli/command.h"
#include "sim/perf/bench/figures.h"
#include "sim/perf/plot/run_figures.h"
#include "sim/target/target.h"

enum { UNSET = -1 };

static const char *out, *param, *cell;
static int64_t seed = UNSET;
static words settings;
static bool free_mode;

static const struct command_option options[] = {
    {"out", OPTION_TEXT, &out, "DIR", "where the figures go (default: a new ckptsim-plots)"},
    {"seed", OPTION_INTEGER, &seed, "N", "in place of the scenario's", 0, 0, INT64_MAX},
    {"set", OPTION_TEXTS, &settings, "KEY=VALUE", "override a setting, as in cluster.ps=4"},
    {"cell", OPTION_TEXT, &cell, "NAME", "which cell of a matrix, as `run` names it"},
    {"param", OPTION_TEXT, &param, "NAME", "whose versions to show"},
    {"free", OPTION_FLAG, &free_mode, NULL, "run in parallel, on the real clock"},
    {0},
};

static bool is_scenario(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0);
}

static const struct scenario *choose_cell(const scenarios *list, struct error *error)
{
    VEC_EACH (scenario, list)
        if (cell ? scenario->cell && strcmp(scenario->cell, cell) == 0 : list->count == 1)
            return scenario;
    const struct scenario *first = &list->items[0];
    if (first->cell)
        error_format(error, "%s is a matrix of %zu cells; name one, as in --cell '%s'", first->path,
                     list->count, first->cell);
    else
        error_format(error, "--cell: %s has no matrix", first->path);
    return NULL;
}

static int check_param(const struct scenario *scenario, struct error *error)
{
    if (scenario_is_real(scenario))
        return fail(error, "--param: a real job shows no versions");
    struct nearest nearest = {.word = param};
    VEC_EACH (launch, &scenario->launches) {
        if (model_find(&launch->job.model, param) >= 0)
            return 0;
        VEC_EACH (known, &launch->job.model.params)
            nearest_offer(&nearest, known->name);
    }
    return fail(error, "--param: the model has no '%s'; the nearest is '%s'", param, nearest.best);
}

static int add_run(const struct scenario *scenario, figures *list, struct error *error)
{
    struct target_options how = {.seed = seed == UNSET ? scenario->seed : seed, .free = free_mode};
    AUTO(run_free) struct run run;
    interrupt_catch();
    int result = target_run(scenario, &how, &run, error);
    if (result == 0)
        timeline_figure(&run, list);
    if (result == 0 && !run.real) {
        versions_figure(&run, param, list);
        result = loss_figure(&run, list, error);
    }
    return result < 0 && result != STATUS_REFUSED ? STATUS_FAILED : result;
}

static int add_scenario(const char *path, figures *list, struct error *error)
{
    AUTO(scenarios_free) scenarios read = {0};
    const struct scenario *scenario = NULL;
    if (scenario_read(path, settings.items, settings.count, &read, error) == 0 &&
        (scenario = choose_cell(&read, error)) && (!param || check_param(scenario, error) == 0))
        return add_run(scenario, list, error);
    return STATUS_REFUSED;
}

static int add_results(const words *paths, figures *list, struct error *error)
{
    if (seed != UNSET || settings.count || cell || param || free_mode)
        return fail(error, "only --out and --json go with bench results; a scenario ends in .yaml");
    AUTO(bench_results_free) bench_results results = {0};
    int result = 0;
    VEC_EACH (path, paths)
        if (result == 0)
            result = is_scenario(*path) ? fail(error, "plot the scenario %s by itself", *path)
                                        : bench_results_read(*path, &results, error);
    if (result == 0)
        result = bench_figures(&results, list, error);
    return result;
}

static int draw(const figures *list, bool json, struct error *error)
{
    AUTO(strings_free) strings drawn = {0};
    int result = figures_draw(list, out, &drawn, error);
    if (result == 0 && json)
        json_print_line(json_pack("{s:o}", "files", drawn_to_json(&drawn)));
    else if (!json)
        drawn_print(&drawn);
    return result;
}

static enum exit_status run(const struct invocation *invocation)
{
    const words *paths = &invocation->operands;
    if (paths->count == 0)
        return complain(EXIT_BAD_INPUT, "name a scenario, or files from `ckptsim bench --json`");
    struct error error;
    AUTO(figures_free) figures list = {0};
    int status = 0;
    if (paths->count == 1 && is_scenario(paths->items[0]))
        status = add_scenario(paths->items[0], &list, &error);
    else if (add_results(paths, &list, &error) < 0)
        status = STATUS_REFUSED;
    if (status == 0)
        status = draw(&list, invocation->json, &error);
    VEC_FREE(&settings);
    return status == 0 ? EXIT_AS_EXPECTED : complain(exit_status_of(status), "%s", error.text);
}

static const struct command plot_command = {
    .name = "plot",
    .operands = "SCENARIO.yaml | BENCH_RESULT...",
    .summary = "draw a scenario's timeline, versions and loss, or the results of bench",
    .details = "Each figure is an SVG and a PNG, with its data (.tsv) and gnuplot script (.gp).\n"
               "No file is ever replaced. A scenario is run, but not judged: `run` does that.",
    .rank = 60,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(plot_command)
