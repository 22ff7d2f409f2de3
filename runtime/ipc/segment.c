#include "runtime/ipc/segment.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/base/pages.h"

#define SMALLEST ((size_t)64 << 20)
#define FIRST_CHUNK ((size_t)8 << 10)
#define LARGEST_CHUNK ((size_t)64 << 10)

struct segment {
    size_t size;
    atomic_size_t used;
    bool recycled;
};

static size_t whole_pages(size_t size)
{
    return roundup(size, (size_t)getpagesize());
}

/* A quarter of a limit on address space, so that the heap has room too. */
static size_t allowed_size(size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        size = MIN(size, limit.rlim_cur / 4);
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        size = MIN(size, limit.rlim_cur);
    return size;
}

struct segment *segment_create(size_t largest, struct error *error)
{
    size_t size = allowed_size(largest);
    struct segment *segment = NULL;
    int fd = memfd_create("ckptsim", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        while (!(segment = pages_map(fd, size)) && errno == ENOMEM && size > SMALLEST)
            size /= 2;
    if (!segment)
        error_errno(error, errno, "cannot make shared memory");
    if (fd >= 0)
        close(fd);
    if (!segment)
        return NULL;
    segment->size = size;
    segment->used = whole_pages(sizeof *segment);
    return segment;
}

void segment_destroy(struct segment *segment)
{
    if (segment && munmap(segment, segment->size) < 0)
        die("cannot unmap shared memory: %s", strerror(errno));
}

/* Puts a new, empty file under the same addresses. Zeroing the old one would fill its holes. */
static void replace_memory(struct segment *segment)
{
    size_t size = segment->size;
    int fd = memfd_create("ckptsim", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
        mmap(segment, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd,
             0) == MAP_FAILED ||
        close(fd) < 0)
        die("cannot renew shared memory: %s", strerror(errno));
    segment->size = size;
    segment->used = whole_pages(sizeof *segment);
}

void segment_recycle(struct segment *segment)
{
    size_t first = whole_pages(sizeof *segment);
    size_t used = atomic_exchange(&segment->used, first);
    if (used > HUGE_PAGE && !segment_discard((char *)segment + HUGE_PAGE, used - HUGE_PAGE))
        replace_memory(segment);
    if (!segment->recycled)
        pages_fault_all(segment, MIN(segment->size, HUGE_PAGE));
    segment->recycled = true;
    memset((char *)segment + first, 0, MIN(used, HUGE_PAGE) - first);
}

size_t segment_size(const struct segment *segment)
{
    return segment->size;
}

size_t segment_used(const struct segment *segment)
{
    return atomic_load(&segment->used);
}

void *segment_allocate(struct segment *segment, size_t size)
{
    size = whole_pages(size);
    /* A large allocation starts on a huge page; the gap before it is never touched. */
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    size_t start = atomic_fetch_add(&segment->used, size + slack);
    if (slack)
        start = roundup(start, HUGE_PAGE);
    if (start + size > segment->size)
        die("out of shared memory: %zu more bytes do not fit in %zu", size, segment->size);
    return (char *)segment + start;
}

bool segment_discard(void *memory, size_t size)
{
    return madvise(memory, whole_pages(size), MADV_REMOVE) == 0;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(MAX(size, 1), _Alignof(max_align_t));
    if (size > LARGEST_CHUNK / 4)
        return segment_allocate(arena->segment, size);
    if (size > arena->left) {
        arena->chunk = MIN(MAX(2 * arena->chunk, FIRST_CHUNK), LARGEST_CHUNK);
        arena->left = MAX(arena->chunk, whole_pages(size));
        arena->next = segment_allocate(arena->segment, arena->left);
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    return data ? memcpy(arena_allocate(arena, size), data, size) : NULL;
}
