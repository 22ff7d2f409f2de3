#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/cli/command.h"
#include "sim/report/explore_report.h"

static struct search_options options = {
    .first_seed = -1, .depth = 1, .shards = 1, .jobs = 1, .out = "explore-findings"};
static const char *disk = "posix", *faults, *shard;
static words settings;
static bool sweep, require_complete;

static const struct command_option option_table[] = {
    {"sweep", OPTION_FLAG, &sweep, NULL, "try one fault at every point and file operation"},
    {"depth", OPTION_INTEGER, &options.depth, "N",
     "with --sweep: 2 adds a second fault during recovery", 0, 1, 2},
    {"seeds", OPTION_INTEGER, &options.seeds, "N", "try N random jobs and mixes of faults", 0, 1,
     INT64_C(1) << 40},
    {"seed", OPTION_INTEGER, &options.first_seed, "N",
     "the sweep's seed, or the first; by default the scenario's", 0, 0, INT64_MAX},
    {"disk", OPTION_TEXT, &disk, "MODEL",
     "what a power loss leaves: posix (default), ext4 or kill"},
    {"combinations", OPTION_INTEGER, &options.fault_set.combinations, "N",
     "with --sweep: sample a power loss beyond this many (default 256)", 0, 1, DISK_HIGHEST_LIMIT},
    {"faults", OPTION_TEXT, &faults, "A,B,...", "only these kinds of fault"},
    {"set", OPTION_TEXTS, &settings, "a.b=v", "override a key of the scenario"},
    {"jobs", OPTION_INTEGER, &options.jobs, "N", "runs at a time (default 1)", 'j', 1, 1024},
    {"shard", OPTION_TEXT, &shard, "I/N", "do the Ith of N parts; count from 1 or from 0"},
    {"budget", OPTION_DURATION, &options.budget, "TIME",
     "plan and start runs for this long, then shrink"},
    {"require-complete", OPTION_FLAG, &require_complete, NULL,
     "exit 1 if --budget cuts the search short"},
    {"out", OPTION_TEXT, &options.out, "DIR", "write findings here (default explore-findings)"},
    {"speed", OPTION_FLAG, &options.speed, NULL, "also print the speed and the memory"},
    {0},
};

/* Part 0 is part N, so that both 1..N and 0..N-1 cover the search. */
static int read_shard(struct error *error)
{
    AUTO_FREE char *part = xstrdup(shard);
    char *parts = part;
    int64_t number = -1;
    strsep(&parts, "/");
    bool valid = parts && parse_integer(part, &number, error) == 0 &&
                 parse_integer(parts, &options.shards, error) == 0 && options.shards >= 1 &&
                 options.shards <= INT32_MAX && number >= 0 && number <= options.shards;
    if (!valid)
        return fail(error, "--shard is '%s'; it takes I/N with I at most N, as in 2/8", shard);
    options.shard = (number + options.shards - 1) % options.shards;
    return 0;
}

/* Better now than after an hour's search. The folder itself is made only if there is a finding. */
static int check_out(struct error *error)
{
    AUTO_FREE char *path = xstrdup(options.out);
    char *nearest = path;
    while (access(nearest, F_OK) < 0 && errno == ENOENT && *options.out &&
           strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    AUTO_FREE char *inside = xasprintf("%s/.", nearest);
    return *nearest && access(inside, W_OK | X_OK) == 0
               ? 0
               : fail(error, "--out: cannot write in '%s': %s", nearest, strerror(errno));
}

static int read_options(const words *operands, struct error *error)
{
    if (operands->count != 1)
        return fail(error, "explore takes one scenario file; `ckptsim init` writes one");
    if (sweep == (options.seeds > 0))
        return fail(error, "explore takes either --sweep or --seeds N");
    if (!sweep && options.depth > 1)
        return fail(error, "--depth goes with --sweep; a seed draws several faults anyway");
    if (!sweep && options.fault_set.combinations > 0)
        return fail(error, "--combinations goes with --sweep; a seed picks one state");
    if (options.fault_set.combinations == 0)
        options.fault_set.combinations = DISK_DEFAULT_LIMIT;
    if (disk_model_parse(disk, &options.fault_set.disk, error) < 0)
        return fail_within(error, "--disk");
    if (fault_types_choose(faults, sweep, &options.fault_set.types, error) < 0)
        return fail_within(error, "--faults");
    if (check_out(error) < 0)
        return -1;
    return shard ? read_shard(error) : 0;
}

static enum exit_status search_script(const struct node *script,
                                      const struct invocation *invocation)
{
    const char *path = invocation->operands.items[0];
    AUTO(search_free) struct search search;
    struct error error;
    int outcome = search_run(script, &options, &search, &error);
    if (search.began || interrupted())
        (invocation->json ? search_print_json : search_print_text)(&search, path);
    search_add_junit(&search, path, invocation->junit);
    enum exit_status status = search.findings.count > 0 ? EXIT_FINDING : EXIT_AS_EXPECTED;
    if (outcome == 0 && search.items > 0 && !search_is_complete(&search)) {
        AUTO_FREE char *counts = search_shortfall(&search);
        if (report_cut_short(invocation, counts, require_complete) == EXIT_FINDING)
            status = EXIT_FINDING;
    }
    if (outcome < 0)
        status = complain(exit_status_of(outcome), "%s: %s%s%s", path, error.text,
                          search.culprit ? "\n  replay: ckptsim run " : "", search.culprit ?: "");
    else if (tally_get(search.tally, "runs") == 0 && !interrupted())
        status = complain(EXIT_BAD_INPUT, "the budget ran out before the first run");
    return status;
}

static enum exit_status run(const struct invocation *invocation)
{
    struct error error;
    AUTO_NODE struct node *script = NULL;
    interrupt_catch();
    if (read_options(&invocation->operands, &error) == 0)
        script = script_read(invocation->operands.items[0], settings.items, settings.count, &error);
    VEC_FREE(&settings);
    if (!script)
        return complain(EXIT_BAD_INPUT, "%s", error.text);
    if (options.first_seed >= 0)
        node_put(script, "seed", node_text("%lld", (long long)options.first_seed));
    return search_script(script, invocation);
}

static const struct command explore = {
    .name = "explore",
    .operands = "FILE (--sweep | --seeds N)",
    .summary = "search for faults that break a protocol",
    .details =
        "Adds faults to the scenario, launches the job again after them, and checks every\n"
        "invariant; the scenario's `expect` is ignored. Each cause of failure is shrunk, and\n"
        "written as a scenario on which `ckptsim run` fails. Exits 1 if there is a finding.",
    .rank = 20,
    .options = option_table,
    .run = run,
    .junit_suite = "explore",
};
REGISTER_COMMAND(explore)
