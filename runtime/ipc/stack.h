/*
 * A list in shared memory that any process may add to. Adding is one compare-and-swap, so a kill
 * leaves no lock held and no half-added item.
 */
#pragma once
#include <stdatomic.h>
#include <stddef.h>

/* The first member of an item. */
struct link {
    struct link *next;
};

struct stack {
    _Atomic(struct link *) top;
};

static inline void stack_push(struct stack *stack, struct link *item)
{
    item->next = atomic_load(&stack->top);
    while (!atomic_compare_exchange_weak(&stack->top, &item->next, item))
        ;
}

/* Empties the stack, and gives its items with the oldest first. */
static inline struct link *stack_drain(struct stack *stack)
{
    struct link *oldest = NULL;
    for (struct link *item = atomic_exchange(&stack->top, NULL), *next; item; item = next) {
        next = item->next;
        item->next = oldest;
        oldest = item;
    }
    return oldest;
}
