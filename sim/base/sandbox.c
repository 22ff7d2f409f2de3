#include "sim/base/sandbox.h"

#include <errno.h>
#include <sys/mman.h>

#include "runtime/base/buffer.h"
#include "runtime/base/sanitizer.h"
#include "sim/base/coroutine.h"
#include "sim/base/memory_fs.h"

enum { PAGE = 4096 };
static const char zeros[PAGE];

/* Where the function stands. */
struct sandbox_state {
    struct heap *heap;
    struct memory_fs *files;
    struct coroutine *first, *running;
};

struct sandbox_snapshot {
    struct sandbox_state state;
    struct buffer stacks;
    VEC(const char *) pages; /* of the segment: its own, an earlier snapshot's, or `zeros` */
    char *own_pages;
    size_t own_bytes;
};

struct sandbox {
    struct segment *segment;
    struct sandbox_state state;
    void (*run)(void *argument);
    void *argument;
    /* What the function asks for. `wanted` is NULL once it has returned, and so at a resume. */
    const struct sandbox_snapshot *earlier;
    struct sandbox_snapshot **wanted;
};

struct sandbox *sandbox_create(struct error *error)
{
    struct sandbox sandbox = {segment_create(SEGMENT_USUAL, error)};
    return sandbox.segment ? xmemdup(&sandbox, sizeof sandbox) : NULL;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (sandbox)
        segment_destroy(sandbox->segment);
    free(sandbox);
}

struct segment *sandbox_segment(const struct sandbox *sandbox)
{
    return sandbox->segment;
}

/* A search forks real processes too, and each fork would have to map all these pages. */
static char *map_outside_forks(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || madvise(memory, size, MADV_DONTFORK) < 0)
        die("cannot map a snapshot: %s", strerror(errno));
    return memory;
}

static struct sandbox_snapshot *save(const struct sandbox *sandbox)
{
    const struct sandbox_snapshot *earlier = sandbox->earlier;
    const char *memory = (const char *)sandbox->segment;
    struct sandbox_snapshot *snapshot = xcalloc(1, sizeof *snapshot);
    snapshot->state = sandbox->state;
    coroutines_save(&snapshot->stacks);
    for (size_t i = 0; i < segment_used(sandbox->segment) / PAGE; i++) {
        const char *kept = earlier && i < earlier->pages.count ? earlier->pages.items[i] : zeros;
        bool changed = memcmp(memory + i * PAGE, kept, PAGE) != 0;
        VEC_PUSH(&snapshot->pages, changed ? NULL : kept);
        snapshot->own_bytes += changed ? PAGE : 0;
    }
    char *next = snapshot->own_pages = map_outside_forks(snapshot->own_bytes + PAGE);
    for (size_t i = 0; i < snapshot->pages.count; i++) {
        if (snapshot->pages.items[i])
            continue;
        snapshot->pages.items[i] = memcpy(next, memory + i * PAGE, PAGE);
        next += PAGE;
    }
    return snapshot;
}

#if HAS_ADDRESS_SANITIZER
/* While it is set, AddressSanitizer keeps variables off the stack, where no snapshot has them. */
extern int __asan_option_detect_stack_use_after_return; /* NOLINT(bugprone-reserved-identifier) */
#endif

static void enter(const struct sandbox_state *state)
{
#if HAS_ADDRESS_SANITIZER
    int detects = __asan_option_detect_stack_use_after_return;
    __asan_option_detect_stack_use_after_return = 0;
#endif
    heap_use_root(state->heap);
    memory_fs_use(state->files);
    coroutine_switch(state->running);
    memory_fs_use(NULL);
    heap_use_root(NULL);
#if HAS_ADDRESS_SANITIZER
    __asan_option_detect_stack_use_after_return = detects;
#endif
}

static void run_to_end(struct sandbox *sandbox)
{
    for (enter(&sandbox->state); sandbox->wanted; enter(&sandbox->state))
        *sandbox->wanted = save(sandbox);
    coroutine_discard(sandbox->state.first);
}

static void begin(void *argument)
{
    struct sandbox *sandbox = argument;
    memory_fs_use(sandbox->state.files = memory_fs_create());
    sandbox->run(sandbox->argument);
    sandbox->wanted = NULL;
    coroutine_switch(NULL);
}

static void *take_from_segment(void *segment, size_t size)
{
    return segment_allocate(segment, size);
}

void sandbox_run(struct sandbox *sandbox, void (*run)(void *argument), void *argument)
{
    struct segment *segment = sandbox->segment;
    segment_recycle(segment);
    struct heap *heap =
        heap_create_root((struct heap_source){segment, segment_size(segment), take_from_segment});
    struct coroutine *first = coroutine_create(begin, sandbox);
    *sandbox = (struct sandbox){segment, {heap, NULL, first, first}, run, argument};
    run_to_end(sandbox);
}

void sandbox_resume(struct sandbox *sandbox, const struct sandbox_snapshot *snapshot)
{
    /* The first page has the segment's own header, and a segment hands out zeroed memory. */
    size_t used = segment_used(sandbox->segment) / PAGE;
    for (size_t i = 0; i < used || i < snapshot->pages.count; i++)
        memcpy((char *)sandbox->segment + i * PAGE,
               i < snapshot->pages.count ? snapshot->pages.items[i] : zeros, PAGE);
    coroutines_restore(&snapshot->stacks);
    sandbox->state = snapshot->state;
    run_to_end(sandbox);
}

bool sandbox_take_snapshot(struct sandbox *sandbox, const struct sandbox_snapshot *earlier,
                           struct sandbox_snapshot **snapshot)
{
    OUTSIDE_HEAP;
    sandbox->state.running = coroutine_running();
    sandbox->earlier = earlier;
    sandbox->wanted = snapshot;
    coroutine_switch(NULL);
    return sandbox->wanted != NULL;
}

size_t snapshot_bytes(const struct sandbox_snapshot *snapshot)
{
    return snapshot->stacks.size + snapshot->own_bytes;
}

void snapshot_free(struct sandbox_snapshot *snapshot)
{
    if (munmap(snapshot->own_pages, snapshot->own_bytes + PAGE) < 0)
        die("cannot unmap a snapshot: %s", strerror(errno));
    VEC_FREE(&snapshot->pages);
    buffer_free(&snapshot->stacks);
    free(snapshot);
}
