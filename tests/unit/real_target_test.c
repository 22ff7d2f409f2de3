/* What a real job leaves in the history, and the runs that the checks and sweeps add to it. */
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/scenario/scenario.h"
#include "sim/target/real/real.h"
#include "tests/support/test.h"

/* It saves s1 to s3, each with its own path in it, and resumes from the last. */
#define JOB                                                                                        \
    "job: |\n"                                                                                     \
    "  cd {dir}; n=0; last=\n"                                                                     \
    "  for f in s?; do [ -e $f ] && last=$f; done\n"                                               \
    "  [ $last ] && read n path <$last\n"                                                          \
    "  while [ $n -lt 3 ]; do n=$((n + 1)); echo $n $PWD >s$n; done\n"

static scenarios read_one(const char *text)
{
    scenarios read = {0};
    struct error error;
    REQUIRE(scenario_parse(text, strlen(text), "t.yaml", NULL, 0, &read, &error) == 0);
    return read;
}

static const char damaged[] = JOB "launches:\n"
                                  "- faults: [{kill: all, after_save: 2}]\n"
                                  "- before: [{damage: remove, save: 2}]\n";

TEST(real_target, the_history_has_saves_reads_faults_and_damage)
{
    AUTO(scenarios_free) scenarios read = read_one(damaged);
    AUTO(run_free) struct run run;
    struct error error;
    REQUIRE(target_run(read.items, &(struct target_options){0}, &run, &error) == 0);
    const struct real_launch *killed = run.real->launches.items, *resumed = killed + 1;
    REQUIRE(run.real->baselines.count == 1 && killed->saves.count == 2 && killed->fired.count == 1);
    EXPECT_INT(killed->baseline->second.saves.count, 3);
    EXPECT_INT(killed->baseline->read.count, 2);
    EXPECT_INT(killed->marks.items[1].is_whole, true);
    EXPECT_INT(killed->fired.items[0].after, killed->saves.items[1].end);
    EXPECT_INT(killed->processes.items[0].end, PROCESS_KILLED);
    REQUIRE(resumed->read.count == 1 && resumed->damaged.count == 1 && resumed->saves.count == 2);
    EXPECT_TEXT(resumed->read.items[0], "run/s1");
    EXPECT_TEXT(resumed->damaged.items[0].path, "run/s2");
    EXPECT_INT(resumed->marks.items[0].number, 2);

    AUTO(real_launch_free) struct real_launch again;
    AUTO_FREE char *kept = xasprintf("%s/run/s3", run.folder);
    struct stat before, after;
    REQUIRE(stat(kept, &before) == 0 && real_rerun(&run, 1, NULL, &again, &error) == 0);
    EXPECT_INT(again.saves.count, 3);
    REQUIRE(stat(kept, &after) == 0);
    EXPECT_INT(after.st_ino, before.st_ino);
}

static bool shares_with(const struct run *like)
{
    AUTO(scenarios_free) scenarios read = read_one(damaged);
    AUTO(run_free) struct run run;
    struct error error;
    return target_run(read.items, &(struct target_options){.like = like}, &run, &error) == 0 &&
           strcmp(run.folder, like->folder) == 0 && run.real->baselines.count == 0 &&
           run.real->launches.items[0].saves.count == 2 &&
           run.real->launches.items[1].outcome == OUTCOME_COMPLETED;
}

TEST(real_target, the_runs_of_a_sweep_share_paths_and_uninterrupted_runs)
{
    enum { WORKERS = 2 };
    AUTO(scenarios_free) scenarios read = read_one(JOB);
    AUTO(run_free) struct run like;
    struct error error;
    REQUIRE(target_run(read.items, &(struct target_options){.for_sweep = true}, &like, &error) ==
            0);
    EXPECT_INT(shares_with(&like), true);
    if (!real_can_isolate(&like, WORKERS))
        return;
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if ((workers[i] = fork()) == 0)
            _exit(real_isolate(&like, i, &error) < 0 || !shares_with(&like));
    for (int i = 0; i < WORKERS; i++) {
        int status = -1;
        EXPECT_INT(waitpid(workers[i], &status, 0), workers[i]);
        EXPECT_INT(status, 0);
    }
}
