#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/pages.h"
#include "tests/support/test.h"

static bool is_resident(char *address)
{
    unsigned char state = 0;
    REQUIRE(mincore(address, 1, &state) == 0);
    return state & 1;
}

TEST(pages, only_whole_expected_pages_are_faulted_in_and_content_stays)
{
    size_t size = 5 * HUGE_PAGE + 100;
    int fd = memfd_create("pages", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && ftruncate(fd, size) == 0);
    char *memory = pages_map(fd, size);
    REQUIRE(memory);
    EXPECT_INT((uintptr_t)memory % HUGE_PAGE, 0);
    memory[HUGE_PAGE] = 'a';
    memory[size - 1] = 'z';

    struct pager pager;
    pager_open(&pager, memory, size);
    pager_expect(&pager, memory + 1, 4 * HUGE_PAGE);
    pager_fault(&pager, &pager, sizeof pager);
    pager_fault(&pager, memory, 2 * HUGE_PAGE + 1);
    pager_fault(&pager, memory + 4 * HUGE_PAGE, HUGE_PAGE + 100);
    bool can_populate = madvise(memory + HUGE_PAGE, 1, MADV_POPULATE_WRITE) == 0;
    for (size_t page = 0; page < 5; page++)
        EXPECT_INT(is_resident(memory + page * HUGE_PAGE + HUGE_PAGE / 2),
                   can_populate && (page == 1 || page == 2));
    CU_ASSERT(memory[HUGE_PAGE] == 'a' && memory[size - 1] == 'z');
    pager_close(&pager);
    CU_ASSERT(munmap(memory, size) == 0 && close(fd) == 0);
}
