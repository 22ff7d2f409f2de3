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
static int64_t delta_save = UNSET, delta_stall = UNSET, delta_restore = UNSET;
static double failure_rate = UNSET;
static int64_t nodes = 1, every, full_every;
static const char *bench_path, *times_of, *out;
static bool background, no_plot;

static const struct command_option options[] = {
    {"step", OPTION_DURATION, &step, "TIME", "one training step, as in 250ms or 2s"},
    {"save", OPTION_DURATION, &save, "TIME", "one save, until it is durable"},
    {"stall", OPTION_DURATION, &stall, "TIME", "of that, how long training stops (default: all)"},
    {"delta-save", OPTION_DURATION, &delta_save, "TIME",
     "one delta; then full_every is advised too"},
    {"delta-stall", OPTION_DURATION, &delta_stall, "TIME",
     "of that, how long training stops (default: all)"},
    {"delta-restore", OPTION_DURATION, &delta_restore, "TIME", "what each delta adds to --restart"},
    {"restart", OPTION_DURATION, &restart, "TIME", "from a failure until training goes on"},
    {"mtbf", OPTION_DURATION, &mtbf, "TIME", "mean time between failures of one node, as in 90d"},
    {"failure-rate", OPTION_REAL, &failure_rate, "N", "or: failures of one node in a day"},
    {"nodes", OPTION_INTEGER, &nodes, "N", "a failure of any stops the job (default 1)", 0, 1,
     100000000},
    {"bench", OPTION_TEXT, &bench_path, "FILE",
     "take the saves from a bench result, and add its restore to --restart"},
    {"times-of", OPTION_TEXT, &times_of, "NAME",
     "with --bench: ckptsim (default), dcp, torch or safetensors"},
    {"background", OPTION_FLAG, &background, NULL, "with --bench: take its background save"},
    {"every", OPTION_INTEGER, &every, "STEPS", "your present interval, to compare", 0, 1,
     1000000000000},
    {"full-every", OPTION_INTEGER, &full_every, "N", "with --every: your present one (default 1)",
     0, 1, 1000000},
    {"out", OPTION_TEXT, &out, "DIR", "where the plot goes (default: a new ckptsim-plots)"},
    {"no-plot", OPTION_FLAG, &no_plot, NULL, "only advise"},
    {0},
};

/* Those whose times a bench result can hold. METRIC_COUNT stands for one that is never measured. */
static const struct timed_saver {
    const char *name, *whose;
    enum metric save, restore, stall, background_save;
} savers[] = {
    {"ckptsim", "ckptsim's", METRIC_SAVE, METRIC_RESTORE, METRIC_STALL, METRIC_BACKGROUND_SAVE},
    {"dcp", "PyTorch DCP's", METRIC_DCP_SAVE, METRIC_DCP_RESTORE, METRIC_DCP_STALL,
     METRIC_DCP_SAVE},
    {"torch", "torch.save's", METRIC_TORCH_SAVE, METRIC_TORCH_RESTORE, METRIC_COUNT, METRIC_COUNT},
    {"safetensors", "safetensors'", METRIC_SAFETENSORS_SAVE, METRIC_SAFETENSORS_RESTORE,
     METRIC_COUNT, METRIC_COUNT},
};

static const struct timed_saver *saver; /* NULL if the times are the user's own */

static int find_saver(struct error *error)
{
    for (saver = savers; saver < savers + COUNT_OF(savers); saver++)
        if (strcmp(saver->name, times_of ?: savers->name) == 0)
            return 0;
    return fail(error, "--times-of is '%s'; it may be ckptsim, dcp, torch or safetensors",
                times_of);
}

static int take_time(const struct bench_result *result, enum metric metric, double *seconds,
                     struct error *error)
{
    if (metric == METRIC_COUNT)
        return fail(error, "%s has no background save; leave out --background", saver->name);
    if ((*seconds = bench_spread(result, metric).median) > 0)
        return 0;
    return fail(error, "%s did not measure %s (%s); `ckptsim bench save%s` does", bench_path,
                metrics[metric].key, metrics[metric].label,
                saver == savers ? "" : " --torch PYTHON");
}

static int take_save(const struct bench_result *result, enum metric stalled, enum metric whole,
                     struct save_costs *costs, struct error *error)
{
    double total = 0;
    if (take_time(result, stalled, &costs->stall, error) < 0 ||
        take_time(result, whole, &total, error) < 0)
        return -1;
    costs->background = fmax(0, total - costs->stall);
    return 0;
}

static int take_from_bench(struct job_costs *costs, struct error *error)
{
    AUTO(bench_results_free) bench_results results = {0};
    if (find_saver(error) < 0 || bench_results_read(bench_path, &results, error) < 0)
        return -1;
    if (results.count != 1)
        return fail(error, "%s has %zu results; give the one of `ckptsim bench save` or `delta`",
                    bench_path, results.count);
    const struct bench_result *result = &results.items[0];
    double restore = 0;
    if (take_save(result, background ? saver->stall : saver->save,
                  background ? saver->background_save : saver->save, &costs->full, error) < 0 ||
        take_time(result, saver->restore, &restore, error) < 0)
        return -1;
    costs->restart += restore;
    if (saver != savers || !result->settings.deltas)
        return 0;
    double chain = 0;
    if (take_time(result, METRIC_CHAIN_RESTORE, &chain, error) < 0)
        return -1;
    costs->delta_restore = fmax(0, chain - restore) / (double)result->settings.deltas;
    return take_save(result, background ? METRIC_DELTA_STALL : METRIC_DELTA_SAVE,
                     background ? METRIC_BACKGROUND_DELTA_SAVE : METRIC_DELTA_SAVE, &costs->delta,
                     error);
}

static struct save_costs given_save(int64_t whole, int64_t stalled)
{
    double stall_seconds = to_seconds(stalled == UNSET ? whole : stalled);
    return (struct save_costs){stall_seconds, to_seconds(whole) - stall_seconds};
}

static int read_delta_costs(struct job_costs *costs, struct error *error)
{
    if (delta_save <= 0 || delta_restore == UNSET)
        return fail(error, "for deltas, give --delta-save (above zero) and --delta-restore");
    if (delta_stall > delta_save)
        return fail(error, "--delta-stall is part of --delta-save, so it cannot be longer");
    costs->delta = given_save(delta_save, delta_stall);
    costs->delta_restore = to_seconds(delta_restore);
    return 0;
}

static int read_save_costs(struct job_costs *costs, struct error *error)
{
    bool gives_delta = delta_save != UNSET || delta_stall != UNSET || delta_restore != UNSET;
    if (bench_path) {
        if (save != UNSET || stall != UNSET || gives_delta)
            return fail(error, "--bench gives the save's times; leave out --save, --stall and "
                               "those of a delta");
        return take_from_bench(costs, error);
    }
    if (save <= 0 || restart == UNSET)
        return fail(error, "give --save (above zero) and --restart, or --bench");
    if (background)
        return fail(error, "--background goes with --bench; with --save, give --stall");
    if (times_of)
        return fail(error, "--times-of goes with --bench");
    if (stall > save)
        return fail(error, "--stall is part of --save, so it cannot be longer");
    costs->full = given_save(save, stall);
    return gives_delta ? read_delta_costs(costs, error) : 0;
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
    if (read_save_costs(costs, error) < 0)
        return -1;
    if (full_every && (!every || (full_every > 1 && !saves_deltas(costs))))
        return fail(error, "--full-every goes with --every and the times of a delta");
    return 0;
}

static json_t *interval_to_json(const struct advice *advice, struct interval interval)
{
    return json_pack("{s:I, s:I, s:f, s:f}", "steps", (json_int_t)interval.steps, "full_every",
                     (json_int_t)interval.full_every, "minutes",
                     interval_minutes(advice, interval.steps), "useful", interval.useful);
}

static json_t *delta_to_json(const struct advice *advice)
{
    const struct job_costs *costs = &advice->costs;
    if (!saves_deltas(costs))
        return NULL;
    return json_pack("{s:f, s:f, s:f, s:o}", "save_s", save_seconds(costs->delta), "stall_s",
                     costs->delta.stall, "restore_s", costs->delta_restore, "best_without",
                     interval_to_json(advice, advice->only_full));
}

static void print_json(const struct advice *advice, const strings *drawn)
{
    const struct job_costs *costs = &advice->costs;
    json_print_report(json_pack(
        "{s:o, s:[II], s:f, s:f, s:o?, s:s, s:f, s:f, s:f, s:f, s:o?, s:f, s:o}", "best",
        interval_to_json(advice, advice->best), "near_best_steps", (json_int_t)advice->fewest_steps,
        (json_int_t)advice->most_steps, "young_minutes", advice->young / 60, "daly_minutes",
        advice->daly / 60, "current", every ? interval_to_json(advice, advice->current) : NULL,
        "times_of", saver ? saver->name : "options", "step_s", costs->step, "save_s",
        save_seconds(costs->full), "stall_s", costs->full.stall, "restart_s", costs->restart,
        "delta", delta_to_json(advice), "job_mtbf_s", costs->mtbf, "files", drawn_to_json(drawn)));
}

static void print_interval(const char *lead, const struct advice *advice, struct interval interval)
{
    printf("%s every %" PRId64 " step%s (%.1f minutes)", lead, interval.steps,
           interval.steps == 1 ? "" : "s", interval_minutes(advice, interval.steps));
    if (saves_deltas(&advice->costs))
        printf(", with full_every %" PRId64, interval.full_every);
    printf(": %.1f%% of the time is useful work\n", 100 * interval.useful);
}

static const char *whose_times(void)
{
    return saver ? saver->whose : "your";
}

static void print_text(const struct advice *advice, const strings *drawn)
{
    print_interval("Save", advice, advice->best);
    printf("  from %" PRId64 " to %" PRId64 " steps is within 1%% of that\n", advice->fewest_steps,
           advice->most_steps);
    if (advice->best.full_every > 1)
        print_interval("  without deltas,", advice, advice->only_full);
    if (every)
        print_interval("  now,", advice, advice->current);
    AUTO_FREE char *times = interval_describe_costs(&advice->costs);
    printf("  with %s times%s%s: %s\n", whose_times(), saver ? " from " : "",
           saver ? bench_path : "", times);
    if (saver && !times_of)
        printf("  if your job saves with dcp, torch or safetensors, give --times-of\n");
    printf("  the job fails every %s; %sYoung's formula gives %.1f minutes, and Daly's %.1f\n",
           format_duration(llround(advice->costs.mtbf * SECOND)).text,
           saves_deltas(&advice->costs) ? "without deltas " : "", advice->young / 60,
           advice->daly / 60);
    drawn_print(drawn);
}

static enum exit_status report(const struct advice *advice, bool json)
{
    struct error error;
    AUTO(figures_free) figures list = {0};
    AUTO(strings_free) strings drawn = {0};
    interval_figure(advice, whose_times(), &list);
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
    struct advice advice = interval_advise(&costs, (struct interval){every, full_every ?: 1});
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
