#include <inttypes.h>
#include <math.h>

#include "runtime/base/clock.h"
#include "sim/base/encode.h"
#include "sim/base/parse.h"
#include "sim/cli/command.h"
#include "sim/perf/bench/result.h"
#include "sim/perf/interval.h"

enum { UNSET = -1, SECONDS_A_DAY = 86400 };

static int64_t step = UNSET, save = UNSET, stall = UNSET, restart = UNSET, mtbf = UNSET;
static double failure_rate = UNSET;
static int64_t nodes = 1, every;
static const char *bench_path, *out;
static bool background, no_plot;

static const struct command_option options[] = {
    {"step", OPTION_DURATION, &step, "TIME", "one training step, as in 250ms or 2s"},
    {"save", OPTION_DURATION, &save, "TIME", "one save, until it is durable"},
    {"stall", OPTION_DURATION, &stall, "TIME", "of that, how long training stops (default: all)"},
    {"restart", OPTION_DURATION, &restart, "TIME", "from a failure until training goes on"},
    {"mtbf", OPTION_DURATION, &mtbf, "TIME", "mean time between failures of one node, as in 90d"},
    {"failure-rate", OPTION_REAL, &failure_rate, "N", "or: failures of one node in a day"},
    {"nodes", OPTION_INTEGER, &nodes, "N", "a failure of any stops the job (default 1)", 0, 1,
     100000000},
    {"bench", OPTION_TEXT, &bench_path, "FILE",
     "take --save from a bench result, and add its restore to --restart"},
    {"background", OPTION_FLAG, &background, NULL, "with --bench: take its background save"},
    {"every", OPTION_INTEGER, &every, "STEPS", "your present interval, to compare", 0, 1,
     1000000000000},
    {"out", OPTION_TEXT, &out, "DIR", "where the plot goes (default: a new ckptsim-plots)"},
    {"no-plot", OPTION_FLAG, &no_plot, NULL, "only advise"},
    {0},
};

static int take_from_bench(struct job_costs *costs, struct error *error)
{
    AUTO(bench_results_free) bench_results results = {0};
    if (bench_results_read(bench_path, &results, error) < 0)
        return -1;
    if (results.count != 1)
        return fail(error, "%s has %zu results; give the one of `ckptsim bench save`", bench_path,
                    results.count);
    const struct bench_result *result = &results.items[0];
    costs->restart += bench_spread(result, METRIC_RESTORE).median;
    costs->stall = bench_spread(result, background ? METRIC_STALL : METRIC_SAVE).median;
    if (costs->stall == 0)
        return fail(error, "%s did not measure a background save", bench_path);
    if (background)
        costs->background =
            fmax(0, bench_spread(result, METRIC_BACKGROUND_SAVE).median - costs->stall);
    return 0;
}

static int read_save_costs(struct job_costs *costs, struct error *error)
{
    if (bench_path) {
        if (save != UNSET || stall != UNSET)
            return fail(error, "--bench gives the save's times; leave out --save and --stall");
        return take_from_bench(costs, error);
    }
    if (save <= 0 || restart == UNSET)
        return fail(error, "give --save (above zero) and --restart, or --bench");
    if (background)
        return fail(error, "--background goes with --bench; with --save, give --stall");
    if (stall > save)
        return fail(error, "--stall is part of --save, so it cannot be longer");
    costs->stall = to_seconds(stall == UNSET ? save : stall);
    costs->background = to_seconds(save) - costs->stall;
    return 0;
}

static int read_costs(struct job_costs *costs, struct error *error)
{
    if (step <= 0)
        return fail(error, "give --step, the time of one training step, above zero");
    if ((mtbf == UNSET) == (failure_rate == UNSET))
        return fail(error, "give one of --mtbf and --failure-rate");
    double node_mtbf = mtbf == UNSET ? SECONDS_A_DAY / failure_rate : to_seconds(mtbf);
    *costs = (struct job_costs){.step = to_seconds(step),
                                .restart = restart == UNSET ? 0 : to_seconds(restart),
                                .mtbf = node_mtbf / (double)nodes};
    if (costs->mtbf < 1e-3 || costs->mtbf > 100 * 365.0 * SECONDS_A_DAY)
        return fail(error, "the job must fail between once a millisecond and once a century");
    return read_save_costs(costs, error);
}

static json_t *interval_to_json(const struct advice *advice, struct interval interval)
{
    return json_pack("{s:I, s:f, s:f}", "steps", (json_int_t)interval.steps, "minutes",
                     interval_minutes(advice, interval.steps), "useful", interval.useful);
}

static void print_json(const struct advice *advice, const strings *drawn)
{
    const struct job_costs *costs = &advice->costs;
    json_print_report(json_pack(
        "{s:o, s:[II], s:f, s:f, s:o?, s:f, s:f, s:f, s:f, s:f, s:o}", "best",
        interval_to_json(advice, advice->best), "near_best_steps", (json_int_t)advice->fewest_steps,
        (json_int_t)advice->most_steps, "young_minutes", advice->young / 60, "daly_minutes",
        advice->daly / 60, "current", every ? interval_to_json(advice, advice->current) : NULL,
        "step_s", costs->step, "save_s", costs->stall + costs->background, "stall_s", costs->stall,
        "restart_s", costs->restart, "job_mtbf_s", costs->mtbf, "files", drawn_to_json(drawn)));
}

static void print_interval(const char *lead, const struct advice *advice, struct interval interval)
{
    printf("%s every %" PRId64 " step%s (%.1f minutes): %.1f%% of the time is useful work\n", lead,
           interval.steps, interval.steps == 1 ? "" : "s", interval_minutes(advice, interval.steps),
           100 * interval.useful);
}

static void print_text(const struct advice *advice, const strings *drawn)
{
    print_interval("Save", advice, advice->best);
    printf("  from %" PRId64 " to %" PRId64 " steps is within 1%% of that\n", advice->fewest_steps,
           advice->most_steps);
    if (every)
        print_interval("  now,", advice, advice->current);
    printf("  the job fails every %s; Young's formula gives %.1f minutes, and Daly's %.1f\n",
           format_duration(llround(advice->costs.mtbf * SECOND)).text, advice->young / 60,
           advice->daly / 60);
    drawn_print(drawn);
}

static enum exit_status report(const struct advice *advice, bool json)
{
    struct error error;
    AUTO(figures_free) figures list = {0};
    AUTO(strings_free) strings drawn = {0};
    interval_figure(advice, &list);
    int result = no_plot ? 0 : figures_draw(&list, out, &drawn, &error);
    (json ? print_json : print_text)(advice, &drawn);
    if (result < 0)
        return complain(exit_status_of(result), "%s", error.text);
    return EXIT_AS_EXPECTED;
}

static enum exit_status run(const struct invocation *invocation)
{
    struct error error;
    struct job_costs costs;
    if (invocation->operands.count)
        return complain(EXIT_BAD_INPUT, "interval takes only options, but got '%s'",
                        invocation->operands.items[0]);
    if (read_costs(&costs, &error) < 0)
        return complain(EXIT_BAD_INPUT, "%s\n  see: ckptsim interval --help", error.text);
    struct advice advice = interval_advise(&costs, every);
    enum exit_status status =
        advice.best.useful >= 0.001
            ? report(&advice, invocation->json)
            : complain(EXIT_FINDING,
                       "at any interval under 0.1%% of the time is useful: the job fails every %s, "
                       "too often for a restart, a step and a save",
                       format_duration(llround(costs.mtbf * SECOND)).text);
    VEC_FREE(&advice.curve);
    return status;
}

static const struct command interval_command = {
    .name = "interval",
    .operands = "",
    .summary = "advise how often to save, from your own times and failure rate",
    .details = "example:\n"
               "  ckptsim interval --step 2s --save 45s --restart 10m --mtbf 180d --nodes 512",
    .rank = 70,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(interval_command)
