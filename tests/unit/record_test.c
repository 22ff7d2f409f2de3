#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/check/saves/result.h"
#include "sim/search/crashtest/plan.h"
#include "sim/target/real/output.h"
#include "sim/target/real/processes.h"
#include "tests/support/test.h"

static struct error error;

static bool agree(const char *expected, const char *actual, double tolerance)
{
    char *difference =
        result_difference(&(struct run_result){(char *)expected},
                          &(struct run_result){(char *)actual}, &(struct save_rules){tolerance});
    bool same = !difference;
    free(difference);
    return same;
}

TEST(record, a_tolerance_applies_to_numbers_and_nothing_else)
{
    CU_ASSERT(agree("loss=0.5, acc 9e-1", "loss=0.5004, acc 0.9", 1e-3));
    CU_ASSERT(agree("[-0.0001]", "[0.0001]", 1e-3));
    CU_ASSERT(agree("2000", "2001", 1e-3));
    CU_ASSERT(!agree("2000", "2003", 1e-3));
    CU_ASSERT(!agree("0.5", "0.50", 0));
    CU_ASSERT(!agree("0.5", "-0.5", 0.1));
    CU_ASSERT(!agree("loss 0.5", "loss nan", 1e9));
    CU_ASSERT(!agree("loss 0.5", "loss 1e999", 1e9));
    CU_ASSERT(!agree("loss 0.5", "loss 0.5 0.5", 1));
    CU_ASSERT(!agree("ab12345678", "ab12345679", 1));
    CU_ASSERT(!agree("12345678ab", "12345679ab", 1));
    CU_ASSERT(!agree("0x10000", "0x10001", 1));
}

TEST(record, without_a_tolerance_only_equal_results_agree)
{
    uint64_t rng = 1;
    for (int round = 0; round < 2000; round++) {
        char texts[2][5] = {""};
        for (int i = 0; i < 8; i++)
            texts[i / 4][i % 4] = "01.-e\n"[rng_below(&rng, 7)];
        EXPECT_INT(agree(texts[0], texts[1], 0), strcmp(texts[0], texts[1]) == 0);
        CU_ASSERT(agree(texts[0], texts[0], 0.5));
    }
}

TEST(record, steps_are_found_in_progress_bars_and_after_any_bytes)
{
    static const char output[] = "saved 1,000\r\xff\0 saved 2.5 saved 3\nsaved 4";
    char *path = xasprintf("%s/output", test_folder());
    REQUIRE(fs_write(path, output, sizeof output - 1, &error) == 0);
    struct pattern *pattern = pattern_compile("--saved", "saved ([\\d,.]+)", &error);
    printed_steps steps = {0};
    REQUIRE(output_steps(path, pattern, &steps, &error) == 0 && steps.count == 4);
    CU_ASSERT(steps.items[0].step == 1000 && steps.items[1].step == 2.5);
    EXPECT_INT(steps.items[0].end, strlen("saved 1,000"));
    EXPECT_INT(steps.items[3].end, sizeof output - 1);
    VEC_FREE(&steps);
    pattern_free(pattern);
    free(path);
}

TEST(record, paths_of_different_saves_have_one_shape)
{
    CU_ASSERT(path_shape("step-4/tmp3fa9.bin") == path_shape("step-12/tmp77.bin"));
    CU_ASSERT(path_shape("step-4/model.bin") != path_shape("step-4/optimizer.bin"));
}

TEST(record, a_line_with_a_time_is_told_from_one_with_a_result)
{
    static const char *const timed[] = {"done in 2 s",       "took 3",
                                        "12:03 loss 0.5",    "4.1 it/s",
                                        "finished (0.4s)",   "{'train_runtime': 1.5}",
                                        "2026-01-31 loss 1", "elapsed=4"};
    static const char *const plain[] = {"final loss 0.123", "12 steps", "sha 9fa3e02c",
                                        "loss 1e-3"};
    for (size_t i = 0; i < COUNT_OF(timed); i++)
        CU_ASSERT(text_has_time(timed[i]));
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        CU_ASSERT(!text_has_time(plain[i]));
}

TEST(record, only_a_digest_or_many_digits_stand_for_the_weights)
{
    CU_ASSERT(text_is_precise("final 30817") && text_is_precise("loss 0.0012345"));
    CU_ASSERT(text_is_precise("sha 9fa3e02c"));
    CU_ASSERT(!text_is_precise("step 3/3 lr 0.001 done") && !text_is_precise("loss 0.52"));
    CU_ASSERT(!text_is_precise("60000 samples") && !text_is_precise("loss nan after 12345"));
    CU_ASSERT(!text_is_precise("lr=0.038742") && text_is_precise("lr 0.1 loss 0.038742"));
}

TEST(record, a_thread_that_shares_its_processor_is_starved)
{
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CU_ASSERT_FATAL(sched_getaffinity(0, sizeof before, &before) == 0 &&
                    sched_setaffinity(0, sizeof one, &one) == 0);
    int64_t starved = thread_time_starved(gettid());
    pid_t rival = fork();
    int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 50 * MILLISECOND;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
        continue;
    if (rival == 0)
        _exit(0);
    CU_ASSERT(thread_time_starved(gettid()) > starved || access("/proc/self/schedstat", F_OK) < 0);
    CU_ASSERT(waitpid(rival, NULL, 0) == rival &&
              sched_setaffinity(0, sizeof before, &before) == 0);
}
