#include "sim/base/sandbox.h"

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
    VEC(char *) own_pages;
};

struct sandbox {
    struct segment *segment;
    struct sandbox_state state;
    void (*run)(void *argument);
    void *argument;
    /* What the function asks for. `wanted` is NULL once it has returned. */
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

static struct sandbox_snapshot *save(const struct sandbox *sandbox)
{
    const struct sandbox_snapshot *earlier = sandbox->earlier;
    struct sandbox_snapshot *snapshot = xcalloc(1, sizeof *snapshot);
    snapshot->state = sandbox->state;
    coroutines_save(&snapshot->stacks);
    for (size_t i = 0; i < segment_used(sandbox->segment) / PAGE; i++) {
        const char *page = (const char *)sandbox->segment + i * PAGE;
        const char *kept = earlier && i < earlier->pages.count ? earlier->pages.items[i] : zeros;
        if (memcmp(page, kept, PAGE) != 0) {
            char *copy = xmemdup(page, PAGE);
            VEC_PUSH(&snapshot->own_pages, copy);
            kept = copy;
        }
        VEC_PUSH(&snapshot->pages, kept);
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

void sandbox_take_snapshot(struct sandbox *sandbox, const struct sandbox_snapshot *earlier,
                           struct sandbox_snapshot **snapshot)
{
    OUTSIDE_HEAP;
    sandbox->state.running = coroutine_running();
    sandbox->earlier = earlier;
    sandbox->wanted = snapshot;
    coroutine_switch(NULL);
}

size_t snapshot_bytes(const struct sandbox_snapshot *snapshot)
{
    return snapshot->stacks.size + snapshot->own_pages.count * PAGE;
}

void snapshot_free(struct sandbox_snapshot *snapshot)
{
    VEC_EACH (page, &snapshot->own_pages)
        free(*page);
    VEC_FREE(&snapshot->own_pages);
    VEC_FREE(&snapshot->pages);
    buffer_free(&snapshot->stacks);
    free(snapshot);
}
