/*
 * setcontext enters a new stack, and later switches use _longjmp, which unlike swapcontext makes no
 * system call. The fortified _longjmp refuses to go to another stack.
 */
#undef _FORTIFY_SOURCE
#include "sim/base/coroutine.h"

#include <errno.h>
#include <setjmp.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "runtime/base/heap.h"
#include "runtime/base/sanitizer.h"

#if HAS_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 256 << 10 };

struct coroutine {
    jmp_buf resume;
    bool begun;
    void (*run)(void *argument);
    void *argument;
    const void *stack;
    size_t stack_size;
    void *fake_stack; /* AddressSanitizer's, which is used again along with the real one */
    struct coroutine *next_spare;
};

static struct coroutine thread = {.begun = true};
static struct coroutine *running = &thread;
static struct coroutine *spares;

#if HAS_ADDRESS_SANITIZER
static void announce_departure(struct coroutine *from, const struct coroutine *to)
{
    if (!to->begun)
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
#endif

struct coroutine *coroutine_create(void (*run)(void *argument), void *argument)
{
    struct coroutine *coroutine = spares;
    if (coroutine) {
        spares = coroutine->next_spare;
    } else {
        OUTSIDE_HEAP;
        char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (guard == MAP_FAILED ||
            mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) < 0)
            die("cannot map a stack: %s", strerror(errno));
        coroutine = xcalloc(1, sizeof *coroutine);
        coroutine->stack = guard + GUARD_BYTES;
        coroutine->stack_size = STACK_BYTES;
    }
    coroutine->begun = false;
    coroutine->run = run;
    coroutine->argument = argument;
    return coroutine;
}

void coroutine_discard(struct coroutine *coroutine)
{
    coroutine->next_spare = spares;
    spares = coroutine;
}

static void begin(void)
{
    announce_arrival();
    running->begun = true;
    running->run(running->argument);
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

static _Noreturn void leave_for(struct coroutine *to)
{
    struct coroutine *from = running;
    running = to;
    if (!to->begun)
        enter_new_stack(from);
    announce_departure(from, to);
    _longjmp(to->resume, 1);
}

void coroutine_switch(struct coroutine *to)
{
    if (_setjmp(running->resume) == 0)
        leave_for(to ? to : &thread);
    announce_arrival();
}
