/* Coroutines: functions with stacks of their own, which take turns on the process's one thread. */
#pragma once
#include "runtime/base/buffer.h"

struct coroutine;

/* It begins when it is first switched to. `run` must not return. */
NEVER_NULL struct coroutine *coroutine_create(void (*run)(void *argument), void *argument);
/* Drops one that is not running, wherever it stands. Nothing on its stack is cleaned up. */
void coroutine_discard(struct coroutine *coroutine);
/* Returns when another switches back. NULL stands for the thread's own stack. */
void coroutine_switch(struct coroutine *to);
struct coroutine *coroutine_running(void);

/* From the thread's own stack: appends where each coroutine stands, with its stack. */
void coroutines_save(struct buffer *saved);
/* Brings those back, at their old addresses. All must have been discarded since. */
void coroutines_restore(const struct buffer *saved);
