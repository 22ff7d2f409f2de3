/*
 * Large memory. Faulting it in 4 KiB at a time is slower than a fast disk, and O_DIRECT then pins
 * and sends it a page at a time too, so state that is sure to be used goes on huge pages.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define HUGE_PAGE ((size_t)2 << 20)

/*
 * Maps the start of `fd` shared, or private zeros if it is -1, at an address that allows huge
 * pages. Release it with munmap. Gives NULL and sets errno on failure.
 */
void *pages_map(int fd, size_t size);

/*
 * Faults one mapping in, a huge page at a time, but only where it is told that the whole page will
 * be used. The rest faults in as usual, so a pager changes speed and never content or size.
 */
struct pager {
    char *first; /* the first whole huge page */
    size_t count;
    uint8_t *states;
};

void pager_open(struct pager *pager, void *memory, size_t size);
void pager_close(struct pager *pager);

/* Says that all of this range will be written. */
void pager_expect(struct pager *pager, const void *start, size_t size);
/* Faults in the expected pages that this range touches. It may lie outside the mapping. */
void pager_fault(struct pager *pager, const void *start, size_t size);

/* Does pager_expect and pager_fault at once, for memory that is about to be written in full. */
void pages_fault_all(void *memory, size_t size);
