#include "runtime/roles/candidates.h"

#include "runtime/checkpoint/shard.h"

int candidates_scan(struct task *task, const char *dir, struct candidates *candidates,
                    struct error *error)
{
    *candidates = (struct candidates){dir};
    return catalog_scan(task->env->files, &task->job->protocol.layout, dir, &candidates->catalog,
                        error);
}

static int check_pointer(struct task *task, const struct candidates *candidates,
                         struct error *error)
{
    const struct layout *layout = &task->job->protocol.layout;
    enum pointer_flaw flaw = candidates->catalog.pointer_flaw;
    if (!flaw)
        return 0;
    error_format(error, "%s/%s %s", candidates->dir, layout->pointer,
                 flaw == POINTER_UNREADABLE ? "cannot be read"
                 : flaw == POINTER_EMPTY    ? "is empty"
                                            : "does not parse");
    if (!(layout->ignore_pointer_if & flaw) && !candidates_current(candidates))
        return LOAD_DAMAGED;
    task_warn(task, HERE + error->origin, "%s, and is ignored", error->text);
    return 0;
}

int candidates_select(struct task *task, struct candidates *candidates, struct error *error)
{
    AUTO_FREE struct ckptsim_checkpoint *facts = catalog_facts(&candidates->catalog);
    struct ckptsim_select_query query = {facts, candidates->catalog.entries.count};
    struct ckptsim_select_answer answer = {xcalloc(query.count + 1, sizeof(size_t))};
    task_decide(task, DECIDE_SELECT, &query, &answer);
    for (size_t i = 0; i < answer.count; i++)
        VEC_PUSH(&candidates->order, answer.order[i]);
    free(answer.order);
    return check_pointer(task, candidates, error);
}

void candidates_free(struct candidates *candidates)
{
    catalog_free(&candidates->catalog);
    VEC_FREE(&candidates->order);
}
