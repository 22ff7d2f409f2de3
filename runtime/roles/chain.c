#include "runtime/roles/chain.h"

void chain_begin_save(struct chain *chain, const struct job *job, bool overlaps,
                      struct plan_request *request)
{
    /* A save under way may yet fail, and a save of the same name would replace its own parent. */
    if (overlaps || chain->deltas + 1 >= job->checkpoint.full_every ||
        strcmp(chain->last.name, request->name) == 0)
        *chain = (struct chain){0};
    request->parent = chain->last;
    request->marks_cleared = chain->marks_cleared;
}

void chain_end_save(struct chain *chain, const struct plan_request *request,
                    const struct plan_outcome *outcome)
{
    chain->marks_cleared = !outcome->keeps_marks;
    if (outcome->status < 0 || strlen(request->name) >= sizeof chain->last.name)
        return;
    chain->deltas = has_parent(&request->parent) ? chain->deltas + 1 : 0;
    chain->last = (struct parent_link){request->sequence, outcome->manifest_checksum};
    snprintf(chain->last.name, sizeof chain->last.name, "%s", request->name);
}
