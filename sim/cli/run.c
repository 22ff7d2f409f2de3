#include <inttypes.h>
#include <stdio.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/paths.h"
#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/shell.h"
#include "sim/base/terminal.h"
#include "sim/cli/command.h"
#include "sim/history/trace.h"
#include "sim/report/keep.h"
#include "sim/report/matrix.h"
#include "sim/report/run_report.h"
#include "sim/scenario/suite.h"
#include "sim/target/simulated/engine.h"

static struct {
    int64_t seed;
    words settings;
    const char *keep;
    bool free, trace, verbose;
} options = {.seed = -1};

struct suite_run {
    scenarios all;
    bool json;
    struct junit *junit;
    cell_results cells; /* of the matrix being run, for its table */
    size_t passed, failed;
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

/* Notes a matrix's cell, and says whether its place in the table is report enough. */
static bool tabulate(struct suite_run *suite, const struct run *run, const struct verdict *verdict)
{
    if (!run->scenario->cell || suite->json || suite->all.count == 1)
        return false;
    struct cell_result cell = {run->scenario, verdict->pass, verdict_last(verdict)->outcome,
                               verdict->violated};
    bool is_news = matrix_failure_is_new(&suite->cells, cell);
    report_caveats(verdict, true, &cell.caveats);
    VEC_PUSH(&suite->cells, cell);
    return !is_news && !options.verbose && !options.trace;
}

static char *format_caveats(const struct verdict *verdict, bool with_warnings)
{
    strings caveats = {0};
    struct buffer text = {0};
    report_caveats(verdict, with_warnings, &caveats);
    VEC_EACH (caveat, &caveats)
        buffer_printf(&text, "  %s\n", *caveat);
    strings_free(&caveats);
    return buffer_take(&text);
}

static void report(struct suite_run *suite, const struct run *run, const struct verdict *verdict,
                   double seconds)
{
    struct buffer headline = {0};
    struct buffer body = {0};
    char *name = full_name(run->scenario);
    bool in_full = options.verbose || suite->all.count == 1;
    report_headline(run, verdict, &headline);
    if (in_full || !verdict->pass)
        report_findings(run, verdict, &body);
    if (!verdict->pass)
        add_replay(run, &body);
    char *caveats = format_caveats(verdict, true);
    junit_add(suite->junit,
              (struct junit_case){name, verdict->pass ? JUNIT_PASS : JUNIT_FAILURE, headline.data,
                                  buffer_text(&body), caveats, seconds});
    free(caveats);
    /* A launch that is shown has its warnings beneath it. */
    bool shows_launches = options.verbose || (in_full && verdict->pass);
    caveats = format_caveats(verdict, !shows_launches);
    buffer_printf(&body, "%s", caveats);
    free(caveats);
    if (shows_launches)
        report_launches(run, verdict, &body);

    if (options.trace) {
        struct buffer trace = {0};
        trace_format(run, &trace);
        fputs(buffer_text(&trace), suite->json ? stderr : stdout);
        buffer_free(&trace);
    }
    if (suite->json)
        json_print_line(report_json(run, verdict));
    else if (!tabulate(suite, run, verdict))
        printf("%s%s%s  %s  %s\n%s", colour(stdout, verdict->pass ? COLOUR_GOOD : COLOUR_BAD),
               verdict->pass ? "PASS" : "FAIL", colour(stdout, COLOUR_RESET), name, headline.data,
               buffer_text(&body));
    free(name);
    buffer_free(&headline);
    buffer_free(&body);
}

/* Several scenarios each get a folder of their own, numbered since names may repeat. */
static int keep(const struct suite_run *suite, const struct run *run, struct error *error)
{
    const char *file = path_last_name(run->scenario->path);
    char *folder = suite->all.count == 1 ? xstrdup(options.keep)
                                         : xasprintf("%s/%td-%.*s", options.keep,
                                                     run->scenario - suite->all.items + 1,
                                                     (int)strcspn(file, "."), file);
    int status = keep_run(run, folder, error);
    free(folder);
    return status;
}

static enum exit_status run_one(struct suite_run *suite, const struct scenario *scenario)
{
    struct engine_options engine = {options.seed < 0 ? scenario->seed : options.seed, options.free,
                                    .measure_heap = true};
    struct run run;
    struct error error;
    enum exit_status status = EXIT_AS_EXPECTED;
    int64_t began = monotonic_ns();
    if (engine_run(scenario, &engine, &run, &error) < 0) {
        char *name = full_name(scenario);
        junit_add(suite->junit, (struct junit_case){name, JUNIT_ERROR, error.text,
                                                    .seconds = to_seconds(monotonic_ns() - began)});
        status = complain(EXIT_HARNESS_FAILED, "%s: %s", name, error.text);
        free(name);
    } else {
        struct verdict verdict;
        verdict_reach(&run, &verdict);
        report(suite, &run, &verdict, to_seconds(monotonic_ns() - began));
        *(verdict.pass ? &suite->passed : &suite->failed) += 1;
        verdict_free(&verdict);
        if (options.keep && keep(suite, &run, &error) < 0)
            status = complain(EXIT_BAD_INPUT, "%s", error.text);
    }
    run_free(&run);
    return status;
}

static enum exit_status run_all(struct suite_run *suite)
{
    enum exit_status status = EXIT_AS_EXPECTED;
    for (size_t i = 0; status == EXIT_AS_EXPECTED && i < suite->all.count; i++) {
        const struct scenario *scenario = &suite->all.items[i];
        status = interrupted() ? EXIT_HARNESS_FAILED : run_one(suite, scenario);
        /* A matrix that was cut short has no verdict. */
        if (status == EXIT_AS_EXPECTED &&
            (i + 1 == suite->all.count || !matrix_continues(&suite->cells, scenario + 1))) {
            matrix_print(stdout, &suite->cells);
            cell_results_free(&suite->cells);
        }
    }
    cell_results_free(&suite->cells);
    size_t left = suite->all.count - suite->passed - suite->failed;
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
    "harness itself fails. With several scenarios, --keep makes a numbered folder for each.",
    1,
    (const struct command_option[]){
        {"seed", OPTION_INTEGER, &options.seed, "N", "in place of each scenario's own", 0, 0,
         INT64_MAX},
        {"set", OPTION_TEXTS, &options.settings, "a.b=v", "override a key of each scenario"},
        {"keep", OPTION_TEXT, &options.keep, "DIR",
         "leave each checkpoint.dir, and trace.log, under DIR"},
        {"free", OPTION_FLAG, &options.free, NULL, "run the roles in parallel, on the real clock"},
        {"trace", OPTION_FLAG, &options.trace, NULL, "print every event"},
        {"verbose", OPTION_FLAG, &options.verbose, NULL,
         "show each launch, its warnings and its memory", 'v'},
        {0},
    },
    run,
    "ckptsim",
};
REGISTER_COMMAND(run_command)
