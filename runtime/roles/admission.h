/* Admitting gradients, and applying them once a step has enough. */
#pragma once
#include "runtime/env/task.h"
#include "runtime/model/update.h"

typedef VEC(struct gradient) gradients;

/* Finds the pair of versions that the admit decision sees, from one parameter at a time. */
struct staleness {
    bool any;
    int64_t gradient_version, ps_version; /* one ahead of the ps if any, else the most stale */
};
void staleness_add(struct staleness *staleness, int64_t gradient_version, int64_t ps_version);

/* Gives the answer of the admit decision, and reports a refusal. */
bool gradient_admit(struct task *task, const struct staleness *staleness, int64_t ticket,
                    int64_t step, double *lr_scale);

/* Admits a gradient at the ps itself. Takes ownership of its values, accepted or not. */
bool gradients_offer(struct task *task, const struct store *store, gradients *accepted,
                     struct gradient gradient);
/* Applies the gradients as one step if there are enough, and then empties the list. */
bool gradients_apply(struct task *task, struct store *store, gradients *accepted);

void gradients_clear(gradients *list);
