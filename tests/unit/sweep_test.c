/* A sweep's short cuts, each against the plain way to the same result. */
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/history/trace.h"
#include "sim/search/explore/branches.h"
#include "sim/search/explore/crash_states.h"
#include "sim/target/simulated/launch_cache.h"
#include "tests/support/test.h"

#define SMALL "train: {steps: 3, micro_batches: 1}\ncheckpoint: {every: 1, keep: 2}\n"
#define LAUNCHES "launches: [{faults: [{kill: all, at: save.publish, nth: 2}]}, {}]\n"

static const char *const jobs[] = {
    SMALL LAUNCHES "cluster: {ps: 2, workers: 1}",
    SMALL LAUNCHES "cluster: {ps: 1, workers: 1}\nprotocol: {base: atomic, select: last_modified, "
                   "prune: first_modified}",
    SMALL
    "cluster: {ps: 1, workers: 1, evaluator: false}\n"
    "protocol: {base: atomic, select: last_modified, prune: first_modified}\n"
    "launches: [{train: {steps: 2}, faults: [{clock_skew: all, behind: 1h, after_step: 1}]},\n"
    "           {before: [{file_times: reversed}]}]",
    SMALL
    "cluster: {ps: 1, workers: 1, evaluator: false}\n"
    "launches: [{faults: [{second_job: same, after_step: 1}, {slow_io: all, delay: 9ms, at_op: "
    "3},\n"
    "                     {kill: ps/0, after_step: 2}, {power_loss: posix, after_save: 3}]},\n"
    "           {checkpoint: {async: true, full_every: 2}, train: {steps: 5, mode: async}}]",
};

static void plan_job(const char *text, struct sweep *sweep)
{
    struct error error = {0};
    AUTO_FREE char *path = path_join(test_folder(), "job.yaml");
    REQUIRE(fs_write(path, text, strlen(text), &error) == 0);
    AUTO_NODE struct node *script = script_read(path, NULL, 0, &error);
    EXPECT_TEXT(script ? "" : error.text, "");
    struct fault_set faults = {.disk = DISK_POSIX, .combinations = 8};
    REQUIRE(script && fault_types_choose(NULL, true, &faults.types, &error) == 0);
    AUTO(attempt_free) struct attempt attempt;
    REQUIRE(attempt_run(script, NULL, &attempt, &error) == 0);
    REQUIRE(sweep_plan(script, &attempt.run, faults, (struct sweep_scope){0, SIZE_MAX},
                       (struct planning_budget){0}, sweep, &error) == 0);
}

/* A trace leaves out the dates of files, which a shared launch has to shift. */
static uint64_t digest_with_dates(const struct attempt *attempt)
{
    uint64_t digest = trace_digest(&attempt->run);
    VEC_EACH (record, &attempt->run.records)
        digest = digest * 31 + (*record)->file_time;
    return digest;
}

TEST(sweep, a_shared_launch_leaves_the_trace_of_one_that_is_run)
{
    for (size_t job = 0; job < COUNT_OF(jobs); job++) {
        AUTO(sweep_free) struct sweep sweep;
        plan_job(jobs[job], &sweep);
        struct target_options sharing = {.launch_cache = launch_cache_create()};
        int differing = 0, shared_relaunches = 0;
        for (size_t i = 0; i < sweep.injections.count; i += 11) {
            AUTO_NODE struct node *script = sweep_script(&sweep, i);
            AUTO(attempt_free) struct attempt plain = {0};
            AUTO(attempt_free) struct attempt shared = {0};
            struct error error;
            REQUIRE(attempt_run(script, NULL, &plain, &error) == 0);
            REQUIRE(attempt_run(script, &sharing, &shared, &error) == 0);
            differing += digest_with_dates(&plain) != digest_with_dates(&shared) ||
                         plain.verdict.violated != shared.verdict.violated;
            shared_relaunches += shared.run.launches.items[shared.run.launches.count - 1].shared;
        }
        launch_cache_free(sharing.launch_cache);
        EXPECT_INT(differing, 0);
        CU_ASSERT(shared_relaunches > 0);
    }
}

static bool end_alike(const struct attempt *a, const struct attempt *b)
{
    bool same = digest_with_dates(a) == digest_with_dates(b) &&
                a->verdict.violated == b->verdict.violated &&
                a->verdict.final_digest == b->verdict.final_digest &&
                a->verdict.unjudged.count == b->verdict.unjudged.count &&
                a->findings.count == b->findings.count &&
                attempt_all_fired(a) == attempt_all_fired(b);
    for (size_t i = 0; same && i < a->findings.count; i++)
        same = strcmp(a->findings.items[i].summary, b->findings.items[i].summary) == 0;
    return same;
}

/* It takes every nth injection, in scattered order as a search does. Returns how many failed. */
static int compare_with_replays(const char *job, size_t nth)
{
    AUTO(sweep_free) struct sweep sweep;
    plan_job(job, &sweep);
    struct error error;
    struct branches branches = {&sweep, sandbox_create(&error), launch_cache_create()};
    REQUIRE(branches.sandbox);
    int runs = (int)(sweep.injections.count / nth), differing = 0, resumed = 0, failed = 0;
    for (size_t run = 0; run < (size_t)runs; run++) {
        size_t i = run * 1000003 % sweep.injections.count;
        AUTO_NODE struct node *script = sweep_script(&sweep, i);
        AUTO(attempt_free) struct attempt replayed = {0};
        AUTO(attempt_free) struct attempt branch = {0};
        REQUIRE(attempt_run(script, NULL, &replayed, &error) == 0);
        REQUIRE(branches_run(&branches, i, script, &branch, &error) == 0);
        differing += !end_alike(&replayed, &branch);
        resumed += branch.run.resumed;
        failed += replayed.findings.count > 0;
    }
    branches_free(&branches);
    sandbox_free(branches.sandbox);
    launch_cache_free(branches.launch_cache);
    EXPECT_INT(differing, 0);
    CU_ASSERT(resumed > runs * 3 / 4);
    return failed;
}

TEST(sweep, a_run_from_a_snapshot_ends_as_one_from_the_start)
{
    for (size_t job = 0; job < COUNT_OF(jobs); job++)
        compare_with_replays(jobs[job], getenv("STRESS") ? 1 : 13);
}

TEST(sweep, every_run_of_a_broken_protocol_gets_the_verdict_of_its_replay)
{
    CU_ASSERT(compare_with_replays("protocol: {base: atomic, skip: [save.sync-shard]}\n"
                                   "cluster: {ps: 1, workers: 1}\ntrain: {steps: 1}\n"
                                   "launches: [{}, {}]",
                                   1) > 0);
}

static void collect_states(void *context, const struct disk_crash *crash)
{
    state_list_fill(context, crash);
}

static bool power_loss_has(const struct sweep *sweep, size_t place, const struct state_list *listed)
{
    const struct injection_point *at = &sweep->points.all.items[place];
    AUTO_NODE struct node *script = node_copy(sweep->script);
    struct node *fault = script_value("{power_loss: posix, combinations: 8}");
    injection_point_assign(at, fault);
    script_append(script_launch(script, at->launch), "faults", fault);
    struct state_list met = {0};
    AUTO(attempt_free) struct attempt attempt;
    struct error error;
    REQUIRE(attempt_run(script,
                        &(struct target_options){.on_crash = collect_states, .context = &met},
                        &attempt, &error) == 0);
    bool same =
        met.digests.count > 0 && met.digests.count == listed->digests.count &&
        met.bounded == listed->bounded &&
        memcmp(met.digests.items, listed->digests.items, met.digests.count * sizeof(uint64_t)) == 0;
    VEC_FREE(&met.digests);
    return same;
}

TEST(sweep, one_run_lists_the_states_that_each_power_loss_meets)
{
    AUTO(sweep_free) struct sweep sweep;
    plan_job(jobs[0], &sweep);
    AUTO_FREE struct state_list *lists = xcalloc(sweep.points.all.count, sizeof *lists);
    for (size_t i = 0; i < sweep.points.all.count; i++)
        lists[i].wanted = true;
    struct error error;
    REQUIRE(crash_states_survey(&sweep, lists, &error) == 0);
    int left_out = 0, differing = 0;
    for (size_t i = 0; i < sweep.points.all.count; i++) {
        left_out += lists[i].wanted;
        differing += !lists[i].wanted && !power_loss_has(&sweep, i, &lists[i]);
        VEC_FREE(&lists[i].digests);
    }
    EXPECT_INT(differing, 0);
    EXPECT_INT(left_out, 1); /* where the scenario's own kill strikes */
}
