/* The part of a search's --budget that planning may take. */
#pragma once
#include <stdbool.h>

#include "runtime/base/clock.h"

/* All zeros sets no bound. */
struct planning_budget {
    int64_t began, span;
};

/* Half of the time until `deadline`, so that what was planned can also be tried. */
static inline struct planning_budget planning_budget_until(int64_t deadline)
{
    int64_t now = monotonic_ns();
    return deadline == NEVER ? (struct planning_budget){0}
                             : (struct planning_budget){now, (deadline - now) / 2};
}

/*
 * Whether there is time to plan that one of `count` moments. The second half of the span is spread
 * evenly over them, so that a plan that is cut short still reaches the end of the run.
 */
static inline bool planning_budget_allows(struct planning_budget budget, size_t index, size_t count)
{
    double share = (1 + (double)index / (double)count) / 2;
    return !budget.began || (double)(monotonic_ns() - budget.began) < share * (double)budget.span;
}
