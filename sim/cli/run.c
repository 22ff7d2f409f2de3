#include <err.h>
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/paths.h"
#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/pool.h"
#include "sim/base/terminal.h"
#include "sim/check/real/real_verdict.h"
#include "sim/cli/command.h"
#include "sim/history/trace.h"
#include "sim/report/keep.h"
#include "sim/report/matrix.h"
#include "sim/report/run_report.h"
#include "sim/scenario/suite.h"
#include "sim/target/real/real.h"

/* A container may see many more cores than its quota allows, and the watchdog counts real time. */
enum { MOST_DEFAULT_JOBS = 8 };

static struct {
    int64_t seed, jobs;
    words settings;
    const char *keep;
    bool free, cold, trace, verbose;
} options = {.seed = -1};

struct suite_run {
    scenarios all;
    bool json;
    struct junit *junit;
    cell_results cells; /* of the matrix being run, for its table */
    size_t passed, failed;
    struct scenario_report **waiting; /* by scenario: those that came before their turn */
};

enum report_text { TEXT_HEADLINE, TEXT_JUNIT_DETAIL, TEXT_TRACE, TEXT_BODY, TEXT_COUNT };

/* All that is shown of one scenario's run. It holds no pointers, so that a worker can send it. */
struct scenario_report {
    size_t index;
    bool pass;
    enum outcome outcome;
    unsigned violated;
    double seconds;
    size_t caveat_count;
    char texts[]; /* each enum report_text and then each caveat, ended by NULs */
};

static void add_word(struct buffer *line, const char *option, const char *word)
{
    buffer_printf(line, " %s", option);
    shell_quote(line, word);
}

static void add_replay(const struct run *run, struct buffer *out)
{
    buffer_printf(out, "  replay: ckptsim run");
    add_word(out, "", run->scenario->path);
    VEC_EACH (setting, &options.settings)
        if (!run->scenario->cell_setting || strncmp(*setting, "only", 4) != 0)
            add_word(out, "--set ", *setting);
    if (run->scenario->cell_setting)
        add_word(out, "--set ", run->scenario->cell_setting);
    buffer_printf(out, " --seed %" PRId64 "%s --keep out\n", run->seed, run->free ? " --free" : "");
}

static char *full_name(const struct scenario *scenario)
{
    return scenario->cell ? xasprintf("%s [%s]", scenario->path, scenario->cell)
                          : xstrdup(scenario->path);
}

static void add_caveats(const strings *caveats, struct buffer *out)
{
    VEC_EACH (caveat, caveats)
        buffer_printf(out, "  %s\n", *caveat);
}

static void describe(const struct suite_run *suite, const struct run *run,
                     const struct verdict *verdict, struct buffer *texts)
{
    struct buffer *body = &texts[TEXT_BODY];
    bool in_full = options.verbose || suite->all.count == 1;
    report_headline(run, verdict, &texts[TEXT_HEADLINE]);
    if (in_full || !verdict->pass)
        report_findings(run, verdict, &texts[TEXT_JUNIT_DETAIL]);
    if (!verdict->pass)
        add_replay(run, &texts[TEXT_JUNIT_DETAIL]);
    if (options.trace)
        trace_format(run, &texts[TEXT_TRACE]);
    if (suite->json) {
        json_add_line(body, report_json(run, verdict));
        return;
    }
    buffer_printf(body, "%s", buffer_text(&texts[TEXT_JUNIT_DETAIL]));
    /* A launch that is shown has its warnings beneath it. */
    bool shows_launches = options.verbose || (in_full && verdict->pass);
    AUTO(strings_free) strings caveats = {0};
    report_caveats(verdict, !shows_launches, &caveats);
    add_caveats(&caveats, body);
    if (shows_launches)
        report_launches(run, verdict, body);
    if (options.verbose)
        report_memory(run, body);
}

/* The cold run and its verdict replace those with forks. */
static int confirm_cold(struct run *run, const struct target_options *how, struct verdict *verdict,
                        struct error *error)
{
    verdict_free(verdict);
    *verdict = (struct verdict){0};
    int status = real_repeat_cold(run, how, error);
    if (status < 0)
        return status;
    if (real_verdict_reach(run, NULL, verdict, error) < 0)
        return STATUS_FAILED;
    if (verdict->pass)
        warnx("%s failed with forks of its Python, but not cold; the cold run counts",
              run->scenario->path);
    return 0;
}

/* Runs a scenario and leaves its struct scenario_report in `out`. Free the run in any case. */
static int run_and_judge(const struct suite_run *suite, size_t index, struct run *run,
                         struct buffer *out, struct error *error)
{
    const struct scenario *scenario = &suite->all.items[index];
    struct target_options how = {options.seed < 0 ? scenario->seed : options.seed, options.free,
                                 .measure_heap = true, .rate_resume = real_rate_resume};
    /* A failure has to be confirmed cold, so forks save nothing where one is expected. */
    const struct expect *expect = &scenario->expect;
    if (!options.cold && !expect->violations && expect->outcome == OUTCOME_COMPLETED)
        how.compare_fork = real_compare_fork;
    int64_t began = monotonic_ns();
    int status = target_run(scenario, &how, run, error);
    if (status < 0)
        return status;
    AUTO(verdict_free) struct verdict verdict;
    if (!run->real)
        verdict_reach(run, &verdict);
    else if (real_verdict_reach(run, NULL, &verdict, error) < 0)
        return STATUS_FAILED;
    if (!verdict.pass && real_was_forked(run) &&
        (status = confirm_cold(run, &how, &verdict, error)) < 0)
        return status;
    AUTO(strings_free) strings caveats = {0};
    report_caveats(&verdict, true, &caveats);
    struct scenario_report report = {index,
                                     verdict.pass,
                                     verdict_last(&verdict)->outcome,
                                     verdict.violated,
                                     to_seconds(monotonic_ns() - began),
                                     caveats.count};
    buffer_add(out, &report, offsetof(struct scenario_report, texts));
    struct buffer texts[TEXT_COUNT] = {0};
    describe(suite, run, &verdict, texts);
    for (size_t i = 0; i < TEXT_COUNT + caveats.count; i++) {
        const char *text = i < TEXT_COUNT ? buffer_text(&texts[i]) : caveats.items[i - TEXT_COUNT];
        buffer_add(out, text, strlen(text) + 1);
    }
    for (int i = 0; i < TEXT_COUNT; i++)
        buffer_free(&texts[i]);
    return 0;
}

static size_t next_to_show(const struct suite_run *suite)
{
    return suite->passed + suite->failed;
}

static void show(struct suite_run *suite, const struct scenario_report *report)
{
    const struct scenario *scenario = &suite->all.items[report->index];
    struct cell_result cell = {scenario, report->pass, report->outcome, report->violated};
    const char *texts[TEXT_COUNT], *at = report->texts;
    for (int i = 0; i < TEXT_COUNT; i++, at += strlen(at) + 1)
        texts[i] = at;
    for (size_t i = 0; i < report->caveat_count; i++, at += strlen(at) + 1)
        VEC_PUSH(&cell.caveats, xstrdup(at));
    AUTO_FREE char *name = full_name(scenario);
    AUTO(buffer_free) struct buffer caveats = {0};
    add_caveats(&cell.caveats, &caveats);
    junit_add(suite->junit, (struct junit_case){name, report->pass ? JUNIT_PASS : JUNIT_FAILURE,
                                                texts[TEXT_HEADLINE], texts[TEXT_JUNIT_DETAIL],
                                                buffer_text(&caveats), report->seconds});
    fputs(texts[TEXT_TRACE], suite->json ? stderr : stdout);
    /* For most cells of a matrix, their place in its table is report enough. */
    bool in_table = scenario->cell && !suite->json && suite->all.count > 1;
    if (suite->json)
        fputs(texts[TEXT_BODY], stdout);
    else if (!in_table || options.verbose || options.trace ||
             matrix_failure_is_new(&suite->cells, cell))
        printf("%s%s%s  %s  %s\n%s", colour(stdout, report->pass ? COLOUR_GOOD : COLOUR_BAD),
               report->pass ? "PASS" : "FAIL", colour(stdout, COLOUR_RESET), name,
               texts[TEXT_HEADLINE], texts[TEXT_BODY]);
    if (in_table)
        VEC_PUSH(&suite->cells, cell);
    else
        strings_free(&cell.caveats);
    *(report->pass ? &suite->passed : &suite->failed) += 1;
    if (next_to_show(suite) == suite->all.count || !matrix_continues(&suite->cells, scenario + 1)) {
        matrix_print(stdout, &suite->cells);
        cell_results_free(&suite->cells);
    }
}

/* Several scenarios each get a folder of their own, numbered since names may repeat. */
static int keep(const struct suite_run *suite, const struct run *run, struct error *error)
{
    const char *file = path_last_name(run->scenario->path);
    AUTO_FREE char *folder = suite->all.count == 1 ? xstrdup(options.keep)
                                                   : xasprintf("%s/%td-%.*s", options.keep,
                                                               run->scenario - suite->all.items + 1,
                                                               (int)strcspn(file, "."), file);
    return keep_run(run, folder, error);
}

static enum exit_status run_next_here(struct suite_run *suite)
{
    size_t index = next_to_show(suite);
    AUTO(run_free) struct run run;
    AUTO(buffer_free) struct buffer report = {0};
    struct error error;
    enum exit_status status = EXIT_AS_EXPECTED;
    int64_t began = monotonic_ns();
    int result = run_and_judge(suite, index, &run, &report, &error);
    if (result < 0) {
        AUTO_FREE char *name = full_name(&suite->all.items[index]);
        junit_add(suite->junit, (struct junit_case){name, JUNIT_ERROR, error.text,
                                                    .seconds = to_seconds(monotonic_ns() - began)});
        status = complain(result == STATUS_REFUSED ? EXIT_BAD_INPUT : EXIT_HARNESS_FAILED, "%s: %s",
                          name, error.text);
    } else {
        show(suite, (const void *)report.data);
        if (options.keep && keep(suite, &run, &error) < 0)
            status = complain(EXIT_BAD_INPUT, "%s", error.text);
    }
    return status;
}

static int run_in_worker(void *suite, int64_t item, struct pool_worker *worker, struct error *error)
{
    AUTO(run_free) struct run run;
    AUTO(buffer_free) struct buffer report = {0};
    int status = run_and_judge(suite, item, &run, &report, error);
    if (status == 0)
        worker_send(worker, report.data, report.size);
    return status;
}

static void show_in_order(void *context, const struct pool_result *result, int64_t finished)
{
    (void)finished;
    struct suite_run *suite = context;
    struct scenario_report *report = xmemdup(result->data, result->size);
    suite->waiting[report->index] = report;
    while ((report = suite->waiting[next_to_show(suite)])) {
        suite->waiting[report->index] = NULL;
        show(suite, report);
        free(report);
    }
    fflush(stdout); /* a failure stays on the stream, and flush_report finds it */
}

/* A free run needs all the cores, and nothing may be kept after a folder that was refused. */
static int choose_jobs(const scenarios *all)
{
    int64_t wanted = options.jobs ?: MIN(usable_cores(), MOST_DEFAULT_JOBS);
    return options.free || options.keep ? 1 : (int)MIN(wanted, scenarios_that_fit(all));
}

static int run_in_pool(struct suite_run *suite, int jobs, struct error *error)
{
    suite->waiting = xcalloc(suite->all.count + 1, sizeof(void *));
    struct pool_job job = {jobs,         (int64_t)suite->all.count, NEVER, suite, run_in_worker,
                           show_in_order};
    struct pool_job_end end;
    int status = pool_run(&job, &end, error);
    for (size_t i = 0; i < suite->all.count; i++)
        free(suite->waiting[i]);
    free(suite->waiting);
    return status;
}

static enum exit_status run_all(struct suite_run *suite)
{
    struct error error;
    VEC_EACH (scenario, &suite->all)
        if (target_check(scenario, &error) < 0)
            return complain(EXIT_BAD_INPUT, "%s", error.text);
    int jobs = choose_jobs(&suite->all);
    /*
     * Runs side by side can use up scratch space or processes that are enough for each alone. If
     * the pool fails, the loop below runs every scenario that it did not show, a lost one included.
     */
    if (jobs > 1 && run_in_pool(suite, jobs, &error) < 0 && !interrupted())
        warnx("going on with one scenario at a time: %s", error.text);
    enum exit_status status = EXIT_AS_EXPECTED;
    while (status == EXIT_AS_EXPECTED && next_to_show(suite) < suite->all.count)
        status = interrupted() ? EXIT_HARNESS_FAILED : run_next_here(suite);
    cell_results_free(&suite->cells);
    size_t left = suite->all.count - next_to_show(suite);
    if (!suite->json && suite->all.count > 1)
        printf(left ? "%zu passed, %zu failed, %zu not run\n" : "%zu passed, %zu failed\n",
               suite->passed, suite->failed, left);
    return status != EXIT_AS_EXPECTED ? status : suite->failed ? EXIT_FINDING : EXIT_AS_EXPECTED;
}

static enum exit_status run(const struct invocation *invocation)
{
    if (invocation->operands.count == 0)
        return complain(EXIT_BAD_INPUT,
                        "run needs a scenario file or a folder; `ckptsim init` writes one");
    struct suite_run suite = {.json = invocation->json, .junit = invocation->junit};
    struct error error;
    enum exit_status status;
    interrupt_catch();
    if (suite_read(invocation->operands.items, invocation->operands.count, options.settings.items,
                   options.settings.count, &suite.all, &error) < 0)
        status = complain(EXIT_BAD_INPUT, "%s", error.text);
    else
        status = run_all(&suite);
    scenarios_free(&suite.all);
    return status;
}

static const struct command run_command = {
    "run",
    "FILE_OR_DIR...",
    "run scenarios and judge them",
    "Exits 0 if every scenario does as it expects, 1 if one does not, 2 for bad input, and 3 if "
    "the\n"
    "harness itself fails. With several scenarios, --keep makes a numbered folder for each.\n"
    "Results come in the order given. --keep and --free run one scenario at a time.",
    1,
    (const struct command_option[]){
        {"seed", OPTION_INTEGER, &options.seed, "N", "in place of each scenario's own", 0, 0,
         INT64_MAX},
        {"set", OPTION_TEXTS, &options.settings, "a.b=v", "override a key of each scenario"},
        {"keep", OPTION_TEXT, &options.keep, "DIR",
         "leave each checkpoint.dir, and trace.log, under DIR"},
        {"jobs", OPTION_INTEGER, &options.jobs, "N",
         "scenarios at a time (default: one for each core, at most 8)", 'j', 1, 1024},
        {"free", OPTION_FLAG, &options.free, NULL, "run the roles in parallel, on the real clock"},
        {"cold", OPTION_FLAG, &options.cold, NULL, "start a real job's Python anew every time"},
        {"trace", OPTION_FLAG, &options.trace, NULL, "print every event"},
        {"verbose", OPTION_FLAG, &options.verbose, NULL,
         "show each launch, its warnings and its memory", 'v'},
        {0},
    },
    run,
    "ckptsim",
};
REGISTER_COMMAND(run_command)
