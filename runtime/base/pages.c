#include "runtime/base/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/base/alloc.h"

/* These came in Linux 5.14 and 6.1, and the C library may be older than the kernel. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum page_state { PAGE_UNUSED, PAGE_EXPECTED, PAGE_RESIDENT };

static void *map_at(void *address, int fd, size_t size)
{
    int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (address ? MAP_FIXED : 0);
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static size_t to_next_huge_page(const void *address)
{
    return -(uintptr_t)address % HUGE_PAGE;
}

void *pages_map(int fd, size_t size)
{
    if (size < HUGE_PAGE)
        return map_at(NULL, fd, size);
    size = roundup(size, (size_t)getpagesize());
    char *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = to_next_huge_page(room);
    if (!map_at(room + before, fd, size)) {
        int cause = errno;
        munmap(room, size + HUGE_PAGE);
        errno = cause;
        return NULL;
    }
    /* If these fail, only address space is lost. */
    if (before)
        munmap(room, before);
    munmap(room + before + size, HUGE_PAGE - before);
    return room + before;
}

void pager_open(struct pager *pager, void *memory, size_t size)
{
    size_t before = MIN(size, to_next_huge_page(memory));
    *pager = (struct pager){(char *)memory + before, (size - before) / HUGE_PAGE};
    pager->states = xcalloc(pager->count, sizeof *pager->states);
}

void pager_close(struct pager *pager)
{
    free(pager->states);
    *pager = (struct pager){0};
}

/* The page that holds `address`, or the nearer end of the mapping. */
static size_t page_of(const struct pager *pager, uintptr_t address)
{
    uintptr_t first = (uintptr_t)pager->first;
    return address < first ? 0 : MIN(pager->count, (address - first) / HUGE_PAGE);
}

void pager_expect(struct pager *pager, const void *start, size_t size)
{
    size_t end = page_of(pager, (uintptr_t)start + size);
    for (size_t page = page_of(pager, (uintptr_t)start + HUGE_PAGE - 1); page < end; page++)
        if (pager->states[page] == PAGE_UNUSED)
            pager->states[page] = PAGE_EXPECTED;
}

/* All of it is advice: whatever the kernel refuses faults in later, on first use. */
static void fault_huge_page(char *page)
{
    /* Private memory needs only the first call. Shared memory needs the page collapsed. */
    (void)madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
    (void)madvise(page, 1, MADV_POPULATE_WRITE);
    if (madvise(page, HUGE_PAGE, MADV_COLLAPSE) < 0)
        (void)madvise(page, HUGE_PAGE, MADV_POPULATE_WRITE);
}

void pager_fault(struct pager *pager, const void *start, size_t size)
{
    size_t end = size ? page_of(pager, (uintptr_t)start + size + HUGE_PAGE - 1) : 0;
    for (size_t page = page_of(pager, (uintptr_t)start); page < end; page++) {
        if (pager->states[page] == PAGE_EXPECTED) {
            fault_huge_page(pager->first + page * HUGE_PAGE);
            pager->states[page] = PAGE_RESIDENT;
        }
    }
}

void pages_fault_all(void *memory, size_t size)
{
    for (size_t at = to_next_huge_page(memory); at + HUGE_PAGE <= size; at += HUGE_PAGE)
        fault_huge_page((char *)memory + at);
}
