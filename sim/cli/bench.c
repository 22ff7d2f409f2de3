#include "runtime/protocol/job.h"
#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/cli/command.h"
#include "sim/perf/bench/rounds.h"

enum { UNSET = -1 };

static struct bench_settings settings = {
    .size = UNSET, .changed = UNSET, .ps = 2, .workers = 1, .io.queue_depth = DEFAULT_QUEUE_DEPTH};
static struct bench_method method = {.dir = ".", .repeats = 3};
static const char *engine, *values, *baseline_path;

static const struct command_option options[] = {
    {"dir", OPTION_TEXT, &method.dir, "DIR", "a folder on the disk to measure (default: here)"},
    {"size", OPTION_SIZE, &settings.size, "SIZE", "of the state, as dense tensors (default 1GiB)"},
    {"rows", OPTION_INTEGER, &settings.rows, "N", "or: an embedding table of this many rows", 0, 1,
     INT32_MAX},
    {"changed", OPTION_REAL, &settings.changed, "SHARE",
     "of the rows, in each delta (default 0.01)"},
    {"deltas", OPTION_INTEGER, &settings.deltas, "N", "after the full save (default 9)", 0, 1,
     BENCH_MAX_DELTAS},
    {"ps", OPTION_INTEGER, &settings.ps, "N", "each writes one shard (default 2)", 0, 1, MAX_ROLES},
    {"restore-ps", OPTION_INTEGER, &settings.restore_ps, "N", "restore on another number of ps", 0,
     1, MAX_ROLES},
    {"workers", OPTION_INTEGER, &settings.workers, "N", "(default 1)", 0, 1, MAX_ROLES},
    {"engine", OPTION_TEXT, &engine, "NAME", "uring or pread (default: uring where allowed)"},
    {"queue-depth", OPTION_INTEGER, &settings.io.queue_depth, "N", "of each ps (default 16)", 0, 1,
     MAX_QUEUE_DEPTH},
    {"buffered", OPTION_FLAG, &settings.io.buffered, NULL, "do without O_DIRECT"},
    {"values", OPTION_TEXT, &values, "A,B,...", "of the setting that the benchmark varies"},
    {"repeats", OPTION_INTEGER, &method.repeats, "N", "(default 3)", 0, 1, 1000},
    {"fio", OPTION_FLAG, &method.fio, NULL, "also measure the disk with fio"},
    {"torch", OPTION_TEXT, &method.python, "PYTHON",
     "also measure torch.save, PyTorch DCP and safetensors"},
    {"baseline", OPTION_TEXT, &baseline_path, "FILE",
     "an earlier --json result; exit 1 if slower beyond the noise"},
    {0},
};

static int read_chain_settings(struct error *error)
{
    if (!method.benchmark->saves_deltas) {
        if (settings.changed != UNSET || settings.deltas)
            return fail(error,
                        "--changed and --deltas go with the benchmarks delta, changed and chain");
        settings.changed = 0;
        return 0;
    }
    if (settings.size != UNSET)
        return fail(error, "a delta holds rows of a table; give --rows in place of --size");
    settings.rows = settings.rows ?: 8000000;
    settings.deltas = settings.deltas ?: 9;
    if (settings.changed == UNSET)
        settings.changed = 0.01;
    return 0;
}

static int read_settings(const words *operands, bench_results *results, struct error *error)
{
    if (operands->count > 1)
        return fail(error, "name one benchmark, not %zu", operands->count);
    if (!(method.benchmark = benchmark_find(operands->count ? operands->items[0] : "save", error)))
        return -1;
    if (read_chain_settings(error) < 0)
        return -1;
    if (settings.size != UNSET && (settings.rows || method.benchmark->varies == VARIES_STATE))
        return fail(error, "--size cannot go with %s",
                    settings.rows ? "--rows" : "this benchmark; give --values");
    if (settings.size == UNSET)
        settings.size = 1 << 30;
    if (engine && strcmp(engine, "uring") != 0 && strcmp(engine, "pread") != 0)
        return fail(error, "--engine is '%s'; it may be uring or pread", engine);
    if (engine)
        settings.io.engine = strcmp(engine, "uring") == 0 ? IO_URING : IO_PREAD;
    if (io_choose_engine(&settings.io.engine, error) < 0)
        return -1;
    return benchmark_plan(method.benchmark, &settings, values, results, error);
}

/* A comparison that cannot be made is refused before any time is spent. */
static int read_baseline(const bench_results *results, bench_results *baseline, struct error *error)
{
    if (method.repeats < REPEATS_TO_COMPARE)
        return fail(error, "--baseline needs %d repeats or more", REPEATS_TO_COMPARE);
    if (bench_results_read(baseline_path, baseline, error) < 0)
        return -1;
    VEC_EACH (result, results) {
        const struct bench_result *before = bench_results_find(baseline, result);
        if (before && before->samples[METRIC_SAVE].count >= REPEATS_TO_COMPARE)
            continue;
        AUTO_FREE char *wanted = bench_describe(&result->settings, NULL);
        return fail(error, "%s has no result of `bench %s` with %d repeats or more for %s",
                    baseline_path, result->benchmark, REPEATS_TO_COMPARE, wanted);
    }
    return 0;
}

static void print_ratio(const struct bench_result *result, enum metric metric)
{
    enum metric floor = metrics[metric].floor;
    double time = bench_spread(result, metric).median;
    double floor_time = bench_spread(result, floor).median;
    if (metric >= METRIC_DELTA_SAVE && metric <= METRIC_TRACKED_UPDATE && floor != METRIC_MEMCPY) {
        if (floor != metric && floor_time > 0)
            printf("  %5.3f times \"%s\"", time / floor_time, metrics[floor].label);
        return;
    }
    if (floor != METRIC_MEMCPY)
        printf("  %5.2f GiB/s", (double)result->settings.size / 0x1p30 / time);
    if (floor == metric || floor_time == 0)
        return;
    if (floor == METRIC_MEMCPY)
        printf("  %5.2f times one memcpy", time / floor_time);
    else
        printf("  %.2f of fio's speed", floor_time / time);
}

static void print_text(const struct bench_result *result, const struct bench_result *before)
{
    AUTO_FREE char *description = bench_describe(&result->settings, NULL);
    printf("\n%s\n", description);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (!result->samples[metric].count)
            continue;
        struct spread spread = bench_spread(result, metric);
        printf("  %-34s", metrics[metric].label);
        if (metric_is_time(metric)) {
            printf("%7.3f s (%.3f to %.3f)", spread.median, spread.least, spread.most);
            print_ratio(result, metric);
        } else {
            printf("%7.*f MiB", metric == METRIC_DELTA_BYTES ? 2 : 0, spread.median / 0x1p20);
        }
        if (before && metric_is_time(metric) && before->samples[metric].count)
            printf("  was %.3f s", bench_spread(before, metric).median);
        if (before && bench_is_slower(result, before, metric))
            printf("  %sSLOWER%s", colour(stdout, COLOUR_BAD), colour(stdout, COLOUR_RESET));
        printf("\n");
    }
}

/* Gives how many times are slower than `before`, which may be NULL. */
static size_t report(const struct bench_result *result, const struct bench_result *before,
                     bool json)
{
    json_auto_t *slower = json_array();
    for (int metric = 0; before && metric < METRIC_COUNT; metric++)
        if (bench_is_slower(result, before, metric))
            json_array_append_new(slower, json_string(metrics[metric].key));
    size_t count = json_array_size(slower);
    if (json) {
        json_t *object = bench_result_to_json(result);
        if (before)
            json_object_set(object, "slower", slower);
        json_print_line(object);
    } else {
        print_text(result, before);
    }
    return count;
}

static enum exit_status run(const struct invocation *invocation)
{
    AUTO(bench_results_free) bench_results results = {0};
    AUTO(bench_results_free) bench_results baseline = {0};
    struct error error;
    if (read_settings(&invocation->operands, &results, &error) < 0 ||
        (baseline_path && read_baseline(&results, &baseline, &error) < 0))
        return complain(EXIT_BAD_INPUT, "%s", error.text);
    interrupt_catch();
    int outcome = bench_measure(&method, &results, &error);
    if (outcome < 0)
        return complain(exit_status_of(outcome), "%s", error.text);
    const struct bench_result *first = bench_results_find(&baseline, results.items);
    if (first && strcmp(first->machine, results.items->machine) != 0)
        fprintf(stderr, "ckptsim: %s was measured on something else: %s\n", baseline_path,
                first->machine);
    size_t slower = 0;
    VEC_EACH (result, &results) {
        if (!invocation->json && result == results.items)
            printf("Median and range of %d, on %s\n", (int)method.repeats, result->machine);
        slower += report(result, bench_results_find(&baseline, result), invocation->json);
    }
    if (slower)
        return complain(EXIT_FINDING, "%zu of the times grew beyond the noise since %s", slower,
                        baseline_path);
    return EXIT_AS_EXPECTED;
}

static const struct command bench_command = {
    .name = "bench",
    .operands = "[BENCHMARK]",
    .summary = "measure saves and restores on a real disk",
    .details = "benchmarks:\n"
               "  save       a save, a restore, a background save's stall, and memory (default)\n"
               "  size, rows, shards, processes, depth, engine\n"
               "             a save and a restore, at several values of that setting\n"
               "  delta      all that `save` has, and the same for a chain of deltas\n"
               "  changed, chain\n"
               "             a chain, by the share of rows changed and by its length\n"
               "`ckptsim plot FILE` draws what --json printed.",
    .rank = 50,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(bench_command)
