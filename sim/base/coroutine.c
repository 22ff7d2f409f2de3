/*
 * setcontext enters a new stack, and later switches use _longjmp, which unlike swapcontext makes no
 * system call. The fortified _longjmp refuses to go to another stack.
 */
#undef _FORTIFY_SOURCE
#include "sim/base/coroutine.h"

#include <errno.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "runtime/base/heap.h"
#include "runtime/base/sanitizer.h"
#include "runtime/base/vec.h"

#if HAS_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 256 << 10 };

struct coroutine_state {
    jmp_buf resume;
    bool begun;
    void (*run)(void *argument);
    void *argument;
    size_t depth; /* how much of the stack was in use when it last stopped */
};

struct coroutine {
    struct coroutine_state state;
    bool in_use;
    const void *stack;
    size_t stack_size;
    void *fake_stack; /* AddressSanitizer's, which is used again along with the real one */
};

static struct coroutine thread = {.state.begun = true};
static struct coroutine *running = &thread;
static VEC(struct coroutine *) coroutines; /* all that were ever made, to be used again */

#if HAS_ADDRESS_SANITIZER
static void announce_departure(struct coroutine *from, const struct coroutine *to)
{
    if (!to->state.begun)
        ASAN_UNPOISON_MEMORY_REGION(to->stack, to->stack_size);
    __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_size);
}

/* The first switch of all leaves the thread's own stack, and so tells where that is. */
static void announce_arrival(void)
{
    __sanitizer_finish_switch_fiber(running->fake_stack, thread.stack ? NULL : &thread.stack,
                                    thread.stack ? NULL : &thread.stack_size);
}
#else
#define announce_departure(from, to) ((void)0)
#define announce_arrival() ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

static struct coroutine *find_or_add_spare(void)
{
    VEC_EACH (coroutine, &coroutines)
        if (!(*coroutine)->in_use)
            return *coroutine;
    WITHIN_HEAP(heap_of_c_library);
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED ||
        mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) < 0)
        die("cannot map a stack: %s", strerror(errno));
    struct coroutine *coroutine = xcalloc(1, sizeof *coroutine);
    coroutine->stack = guard + GUARD_BYTES;
    coroutine->stack_size = STACK_BYTES;
    VEC_PUSH(&coroutines, coroutine);
    return coroutine;
}

struct coroutine *coroutine_create(void (*run)(void *argument), void *argument)
{
    struct coroutine *coroutine = find_or_add_spare();
    coroutine->state = (struct coroutine_state){.run = run, .argument = argument};
    coroutine->in_use = true;
    return coroutine;
}

void coroutine_discard(struct coroutine *coroutine)
{
    coroutine->in_use = false;
}

struct coroutine *coroutine_running(void)
{
    return running;
}

static void begin(void)
{
    announce_arrival();
    running->state.begun = true;
    running->state.run(running->state.argument);
    die("a coroutine returned");
}

/* Its frame is abandoned, so AddressSanitizer would never clear the guards around its variables. */
__attribute__((no_sanitize_address)) static _Noreturn void enter_new_stack(struct coroutine *from)
{
    static ucontext_t context;
    if (getcontext(&context) == 0) {
        context.uc_stack = (stack_t){.ss_sp = (void *)running->stack, .ss_size = STACK_BYTES};
        makecontext(&context, begin, 0);
        announce_departure(from, running);
        setcontext(&context);
    }
    (void)from;
    die("cannot start a coroutine: %s", strerror(errno));
}

/* It has a frame of its own, so all that its caller needs later lies above that. */
__attribute__((noinline)) static _Noreturn void leave_for(struct coroutine *to)
{
    struct coroutine *from = running;
    from->state.depth =
        (uintptr_t)from->stack + STACK_BYTES - (uintptr_t)__builtin_frame_address(0);
    running = to;
    if (!to->state.begun)
        enter_new_stack(from);
    announce_departure(from, to);
    _longjmp(to->state.resume, 1);
}

void coroutine_switch(struct coroutine *to)
{
    if (_setjmp(running->state.resume) == 0)
        leave_for(to ? to : &thread);
    announce_arrival();
}

/* AddressSanitizer's guards between variables cannot be copied, so those frames go on without. */
static char *stack_in_use(const struct coroutine *coroutine)
{
    ASAN_UNPOISON_MEMORY_REGION(coroutine->stack, STACK_BYTES);
    return (char *)coroutine->stack + STACK_BYTES - coroutine->state.depth;
}

struct saved_coroutine {
    struct coroutine *coroutine;
    struct coroutine_state state; /* its stack follows */
};

void coroutines_save(struct buffer *saved)
{
    VEC_EACH (each, &coroutines) {
        struct saved_coroutine head = {*each, (*each)->state};
        if (!head.coroutine->in_use)
            continue;
        buffer_add(saved, &head, sizeof head);
        buffer_add(saved, stack_in_use(head.coroutine), head.state.depth);
    }
}

void coroutines_restore(const struct buffer *saved)
{
    struct saved_coroutine head;
    for (size_t at = 0; at < saved->size; at += sizeof head + head.state.depth) {
        memcpy(&head, saved->data + at, sizeof head);
        if (head.coroutine->in_use)
            die("a saved coroutine is still in use");
        head.coroutine->in_use = true;
        head.coroutine->state = head.state;
        memcpy(stack_in_use(head.coroutine), saved->data + at + sizeof head, head.state.depth);
    }
}
