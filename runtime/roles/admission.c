#include "runtime/roles/admission.h"

#include <inttypes.h>

void staleness_add(struct staleness *staleness, int64_t gradient_version, int64_t ps_version)
{
    int64_t lag = ps_version - gradient_version;
    int64_t worst = staleness->ps_version - staleness->gradient_version;
    if (gradient_version >= 0 && (!staleness->any || (worst >= 0 && (lag < 0 || lag > worst))))
        *staleness = (struct staleness){true, gradient_version, ps_version};
}

bool gradient_admit(struct task *task, const struct staleness *staleness, int64_t ticket,
                    int64_t step, double *lr_scale)
{
    const struct train *train = &task->job->train;
    int64_t bound = train_staleness_bound(train);
    struct ckptsim_admit_query query = {staleness->gradient_version, staleness->ps_version,
                                        bound < 0 ? CKPTSIM_NONE : bound * train->worker_groups,
                                        train->mode == TRAIN_ASYNC, train->lr_staleness_modulation};
    struct ckptsim_admit_answer answer = {.lr_scale = 1};
    task_decide(task, DECIDE_ADMIT, &query, &answer);
    *lr_scale = answer.lr_scale;
    if (answer.accept)
        return true;
    char text[96];
    snprintf(text, sizeof text, "a gradient of version %" PRId64 " at version %" PRId64,
             query.gradient_version, query.ps_version);
    task_report(task, (struct event){EVENT_REFUSED, .ticket = ticket, .step = step, .text = text});
    return false;
}

bool gradients_offer(struct task *task, const struct store *store, gradients *accepted,
                     struct gradient gradient)
{
    struct staleness staleness = {0};
    for (size_t i = 0; i < gradient.values.count; i++)
        if (store->tensors[i].held)
            staleness_add(&staleness, gradient.values.params[i].version, store->tensors[i].version);
    if (store->progress.step < store->train->steps &&
        gradient_admit(task, &staleness, gradient.ticket, store->progress.step,
                       &gradient.lr_scale)) {
        VEC_PUSH(accepted, gradient);
        return true;
    }
    param_values_free(&gradient.values);
    return false;
}

bool gradients_apply(struct task *task, struct store *store, gradients *accepted)
{
    if ((int64_t)accepted->count < store->train->grads_to_wait)
        return false;
    task_point(task, "train.apply");
    update_apply(store, accepted->items, accepted->count);
    AUTO_FREE VEC(struct applied_batch) batches = {0};
    VEC_EACH (gradient, accepted)
        VEC_PUSH(&batches, {gradient->batch, gradient->ticket});
    task_report(task, (struct event){EVENT_APPLIED, .store = store, .data = batches.items,
                                     .size = batches.count * sizeof *batches.items});
    gradients_clear(accepted);
    return true;
}

void gradients_clear(gradients *list)
{
    VEC_EACH (gradient, list)
        param_values_free(&gradient->values);
    list->count = 0;
}
