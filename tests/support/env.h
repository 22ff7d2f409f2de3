/* For tests that run a role's code without the engine. */
#pragma once
#include "runtime/env/env.h"

static inline int decide_in_process(struct env *env, const struct decision *decision,
                                    enum decision_kind kind, const void *query, void *answer,
                                    struct error *error)
{
    (void)env;
    return decision_make(decision, kind, query, answer, error);
}
