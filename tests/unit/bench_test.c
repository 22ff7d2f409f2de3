#include "sim/perf/bench/result.h"
#include "tests/support/test.h"

/* Each list ends with 0. */
static bool is_slower(enum metric metric, const double *before, const double *now)
{
    bench_results both = {0};
    for (int i = 0; i < 2; i++) {
        struct bench_result *result = VEC_ADD(&both);
        for (const double *time = i ? now : before; *time > 0; time++)
            VEC_PUSH(&result->samples[metric], *time);
    }
    bool slower = bench_is_slower(&both.items[1], &both.items[0], metric);
    bench_results_free(&both);
    return slower;
}

#define TIMES(...) ((const double[]){__VA_ARGS__, 0})

TEST(bench, only_a_slowdown_beyond_the_noise_counts)
{
    CU_ASSERT(is_slower(METRIC_SAVE, TIMES(1.0, 1.1, 0.9), TIMES(1.2, 1.15, 1.3)));
    CU_ASSERT(!is_slower(METRIC_SAVE, TIMES(1.2, 1.15, 1.3), TIMES(1.0, 1.1, 0.9)));
    CU_ASSERT(!is_slower(METRIC_SAVE, TIMES(1.0, 1.4, 0.9), TIMES(1.5, 1.3, 1.6)));
    CU_ASSERT(!is_slower(METRIC_SAVE, TIMES(1.0, 1.0, 1.0), TIMES(1.09, 1.09, 1.09)));
    CU_ASSERT(!is_slower(METRIC_STALL, TIMES(1e-4, 1e-4, 1e-4), TIMES(5e-4, 5e-4, 5e-4)));
    CU_ASSERT(!is_slower(METRIC_FIO_WRITE, TIMES(1, 1, 1), TIMES(2, 2, 2)));
    CU_ASSERT(is_slower(METRIC_RESTORE, TIMES(1, 1, 1, 9, 1, 1, 1, 1), TIMES(2, 2, 2)));
}
