#include "sim/base/interrupt.h"
#include "sim/cli/command.h"
#include "sim/report/crashtest_report.h"

static struct crashtest_options options = {.jobs = 1, .out = "crashtest-findings"};
static const char *disk = "kill", *faults;
static bool require_complete;

static const struct command_option option_table[] = {
    {"faults", OPTION_TEXT, &faults, "A,B|all", "default kill,sigterm,disk_full,cross_device"},
    {"ranks", OPTION_INTEGER, &options.ranks, "N", "run N copies, each with RANK and WORLD_SIZE", 0,
     1, MAX_ROLES},
    {"warm", OPTION_TEXT, &options.warm, "CMD",
     "also judge this warm start from {from} into {dir}"},
    {"carry", OPTION_TEXTS, &options.carry, "GLOB", "counters that --warm continues on purpose"},
    {"disk", OPTION_TEXT, &disk, "kill|ext4|posix", "a kill (default), or a power loss"},
    {"quick", OPTION_FLAG, &options.quick, NULL, "resume only once from each whole save"},
    {"fail-fast", OPTION_FLAG, &options.fail_fast, NULL, "stop at the first finding"},
    {"resume", OPTION_TEXT, &options.resume, "CMD", "resume with this shell command instead"},
    {"initial", OPTION_TEXT, &options.initial, "DIR", "start {dir} as a copy of this folder"},
    {"result-regex", OPTION_TEXT, &options.result_regex, "REGEX",
     "also compare its last match, not the last line"},
    {"result", OPTION_TEXT, &options.result_file, "FILE",
     "also compare this file by value, such as {dir}/final.pt"},
    {"result-cmd", OPTION_TEXT, &options.result_command, "CMD",
     "also compare what this shell command prints"},
    {"tolerance", OPTION_REAL, &options.tolerance, "X",
     "numbers may differ by X; above 1, by X times their size"},
    {"ignore-part", OPTION_TEXTS, &options.ignore_parts, "GLOB",
     "parts of a save that may differ; may be repeated"},
    {"no-compare", OPTION_FLAG, &options.no_compare, NULL,
     "compare only counters and generators, not the weights"},
    {"saved", OPTION_TEXT, &options.saved_regex, "REGEX", "matches each step that is saved"},
    {"resumed", OPTION_TEXT, &options.resumed_regex, "REGEX", "matches the step resumed from"},
    {"ignore", OPTION_TEXTS, &options.ignore, "GLOB", "files that do not matter; may be repeated"},
    {"exhaustive", OPTION_FLAG, &options.exhaustive, NULL,
     "merge no states, and crash at every write"},
    {"cold", OPTION_FLAG, &options.cold, NULL, "start Python anew for every run, and fork none"},
    {"dry-run", OPTION_FLAG, &options.dry_run, NULL, "record, count the states and stop"},
    {"max-states", OPTION_INTEGER, &options.max_states, "N", "resume from at most N states", 0, 1,
     INT32_MAX},
    {"budget", OPTION_DURATION, &options.budget_ns, "TIME", "try no new state after this long"},
    {"require-complete", OPTION_FLAG, &require_complete, NULL,
     "exit 1 if --max-states or --budget cuts the test short"},
    {"timeout", OPTION_DURATION, &options.timeout_ns, "TIME",
     "a longer resume is a hang (default: 5 whole runs and 10s)"},
    {"jobs", OPTION_INTEGER, &options.jobs, "N", "resumes at a time (default 1)", 'j', 1, 1024},
    {"out", OPTION_TEXT, &options.out, "DIR", "keep findings here (default crashtest-findings)"},
    {"scratch", OPTION_TEXT, &options.scratch, "DIR", "work here (default TMPDIR)"},
    {0},
};

static enum exit_status report(struct crashtest *test, const struct invocation *invocation)
{
    (invocation->json ? crashtest_print_json : crashtest_print_text)(test);
    crashtest_add_junit(test, invocation->junit);
    enum exit_status status = EXIT_AS_EXPECTED;
    if (test->no_verdict)
        return complain(EXIT_BAD_INPUT, "%s", test->no_verdict);
    if (options.dry_run ? !crashtest_is_complete(test) : !crashtest_is_done(test)) {
        AUTO_FREE char *counts = crashtest_counts(test);
        status = report_cut_short(invocation, counts, require_complete);
    }
    return crashtest_finding_count(test) > 0 ? EXIT_FINDING : status;
}

static enum exit_status run(const struct invocation *invocation)
{
    struct error error;
    if (disk_model_parse(disk, &options.model, &error) < 0)
        return complain(EXIT_BAD_INPUT, "--disk: %s", error.text);
    options.faults = options.quick ? 1U << TRY_KILL : DEFAULT_FAULTS;
    if (faults && tried_faults_parse(faults, &options.faults, &error) < 0)
        return complain(EXIT_BAD_INPUT, "--faults: %s", error.text);
    if (options.dry_run && invocation->junit->path)
        return complain(EXIT_BAD_INPUT, "--dry-run tests nothing, so it has no --junit report");
    options.command = invocation->operands;
    interrupt_catch();
    struct crashtest test;
    int outcome = crashtest_run(&test, &options, &error);
    enum exit_status status = outcome == 0 ? report(&test, invocation)
                                           : complain(exit_status_of(outcome), "%s", error.text);
    if (crashtest_close(&test, &error) < 0)
        complain(status, "cannot clean up: %s", error.text);
    VEC_FREE(&options.ignore);
    VEC_FREE(&options.carry);
    VEC_FREE(&options.ignore_parts);
    return status;
}

static const struct command crashtest = {
    .name = "crashtest",
    .operands = "-- COMMAND...",
    .summary = "crash-test a real training command",
    .details =
        "The command runs once while its changes to {dir} are recorded. It then runs again on\n"
        "each folder that a crash could have left, and must write the same saves from there on.\n"
        "A finding names the state that was lost. {port} stands for a free TCP port.\n"
        "\n"
        "  ckptsim crashtest --quick -- python train.py --out {dir}\n"
        "  ckptsim crashtest --disk ext4 --saved 'saved step (\\d+)' -- python train.py --out "
        "{dir}\n"
        "\n"
        "Faults: kill, sigterm, disk_full, cross_device, io_error, slow_io, damage, move.\n"
        "Verdicts: resume_failed, diverged, lost_work, hang.",
    .rank = 30,
    .options = option_table,
    .run = run,
    .junit_suite = "crashtest",
};
REGISTER_COMMAND(crashtest)
