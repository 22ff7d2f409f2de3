/* Faults on a target that is not the simulator: one role that makes five writes, a second apart. */
#include <errno.h>

#include "sim/base/status.h"
#include "sim/target/faults.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

enum { WRITES = 5 };

struct toy_launch {
    struct live_launch live;
    int64_t now;
};

static void toy_prepare(struct live_launch *live, const struct live_launch *previous)
{
    ((struct toy_launch *)live)->now = previous ? launch_now(previous) : 0;
}

static int toy_run(struct live_launch *live)
{
    struct caller role = {live, 0, {live->run->segment}};
    faults_begin(live);
    for (int i = 0; i < WRITES; i++) {
        if (faults_notice(&role, AT_FILE_OP, NULL, 0))
            faults_run_due(live);
        if (live->over)
            break;
        history_append(&role, (struct record){.kind = RECORD_FILE,
                                              .op = FILE_OP_WRITE,
                                              .result = faults_file_error(&role, FILE_OP_WRITE)});
        ((struct toy_launch *)live)->now += SECOND;
    }
    live->end->outcome = live->over ? OUTCOME_KILLED : OUTCOME_COMPLETED;
    return 0;
}

static void toy_finish(struct live_launch *last)
{
    (void)last;
}

static int64_t toy_now(const struct live_launch *live)
{
    return ((const struct toy_launch *)live)->now;
}

static bool toy_kill(struct live_launch *live, int role)
{
    (void)role;
    return live->over = true;
}

static int toy_list(struct live_launch *live, const char *dir, stored_checkpoints *found)
{
    (void)live, (void)dir, (void)found;
    return 0;
}

static int run_on_toy(const struct scenario *scenario, struct run *run, struct error *error)
{
    static const struct target toy = {
        "the toy job",          .launch_size = sizeof(struct toy_launch),
        .prepare = toy_prepare, .launch = toy_run,
        .finish = toy_finish,   .now = toy_now,
        .kill = toy_kill,       .list_checkpoints = toy_list};
    return target_run(scenario, &(struct target_options){.folder = test_folder(), .target = &toy},
                      run, error);
}

TEST(target, faults_work_on_another_target)
{
    struct run run;
    struct error error;
    REQUIRE(run_on_toy(READ("launches:\n"
                            "- faults:\n"
                            "  - {disk_full: all, at_op: 2, for: 2s}\n"
                            "  - {kill: all, at_op: 5}\n"
                            "- faults: [{io_error: all, at_op: 1}, {kill: all, at_op: 6}]\n"),
                       &run, &error) == 0);
    static const int expected[] = {0, -ENOSPC, -ENOSPC, 0, -EIO, 0, 0, 0, 0};
    size_t count = 0;
    VEC_EACH (record, &run.records)
        if ((*record)->kind == RECORD_FILE && count++ < COUNT_OF(expected))
            EXPECT_INT((*record)->result, expected[count - 1]);
    EXPECT_INT(count, COUNT_OF(expected));
    const struct launch_end *ends = run.launches.items;
    EXPECT_INT(ends[0].outcome, OUTCOME_KILLED);
    EXPECT_INT(ends[0].unfired.count, 0);
    REQUIRE(ends[1].unfired.count == 1);
    EXPECT_CONTAINS(ends[1].unfired.items[0].sentence, "there were only 5 file operations");
    run_free(&run);
}

TEST(target, a_fault_that_needs_more_is_refused_before_any_launch)
{
    struct run run;
    struct error error;
    EXPECT_INT(run_on_toy(READ("launches: [{}, {faults: [{drop_messages: all, at_op: 1}]}]"), &run,
                          &error),
               STATUS_REFUSED);
    EXPECT_CONTAINS(error.text, "the toy job does not support the fault drop_messages");
    EXPECT_INT(run.launches.count, 0);
    run_free(&run);
}
