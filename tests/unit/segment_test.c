#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/pages.h"
#include "runtime/base/rng.h"
#include "runtime/ipc/segment.h"
#include "tests/support/test.h"

static size_t count_set_bytes(const char *memory, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += memory[i] != 0;
    return count;
}

/* Each block is filled as it comes, so one that overlaps another, or an earlier life's, shows. */
TEST(segment, memory_is_zeroed_and_its_own_however_often_it_is_recycled)
{
    struct error error;
    struct segment *segment = segment_create(SEGMENT_USUAL, &error);
    REQUIRE(segment);
    uint64_t rng = 1;
    const char *first = NULL;
    for (int life = 0; life < 12; life++) {
        struct arena arenas[] = {{segment}, {segment}};
        const char *start = arena_allocate(&arenas[0], 1);
        first = first ? first : start;
        CU_ASSERT_PTR_EQUAL(start, first);
        size_t stale = 0;
        for (uint64_t blocks = rng_below(&rng, 400); blocks > 0; blocks--) {
            size_t size = rng_below(&rng, 200) == 0
                              ? HUGE_PAGE + 1
                              : rng_below(&rng, UINT64_C(1) << rng_below(&rng, 18));
            char *block = arena_allocate(&arenas[blocks % 2], size);
            stale += count_set_bytes(block, size);
            memset(block, 0xff, size);
        }
        EXPECT_INT(stale, 0);
        segment_recycle(segment);
    }
    segment_destroy(segment);
}

static bool recycles_without_madv_remove(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    struct error error;
    struct segment *segment = segment_create(SEGMENT_USUAL, &error);
    if (!segment ||
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(madvise), 1,
                         SCMP_A2(SCMP_CMP_EQ, MADV_REMOVE)) != 0 ||
        seccomp_load(filter) != 0)
        return false;
    for (int life = 0; life < 3; life++) {
        char *block = segment_allocate(segment, HUGE_PAGE);
        if (count_set_bytes(block, HUGE_PAGE) > 0)
            return false;
        memset(block, 0xff, HUGE_PAGE);
        if (segment_discard(block, HUGE_PAGE))
            return false;
        segment_recycle(segment);
    }
    return true;
}

TEST(segment, memory_is_zeroed_where_the_kernel_refuses_to_take_it_back)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        _exit(recycles_without_madv_remove() ? 0 : 1);
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    EXPECT_INT(status, 0);
}
