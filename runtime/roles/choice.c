#include "runtime/roles/choice.h"

#include "runtime/checkpoint/shard.h"

int choice_scan(struct task *task, const char *dir, struct choice *choice, struct error *error)
{
    *choice = (struct choice){dir};
    return catalog_scan(task->env->files, &task->job->protocol.layout, dir, &choice->catalog,
                        error);
}

static int judge_pointer(struct task *task, const struct choice *choice, struct error *error)
{
    const struct layout *layout = &task->job->protocol.layout;
    enum pointer_flaw flaw = choice->catalog.pointer_flaw;
    if (!flaw)
        return 0;
    error_format(error, "%s/%s %s", choice->dir, layout->pointer,
                 flaw == POINTER_UNREADABLE ? "cannot be read"
                 : flaw == POINTER_EMPTY    ? "is empty"
                                            : "does not parse");
    if (!(layout->ignore_pointer_if & flaw) && !choice_current(choice))
        return LOAD_DAMAGED;
    task_warn(task, "%s, and is ignored", error->text);
    return 0;
}

int choice_select(struct task *task, struct choice *choice, struct error *error)
{
    struct ckptsim_checkpoint *facts = catalog_facts(&choice->catalog);
    struct ckptsim_select_query query = {facts, choice->catalog.entries.count};
    struct ckptsim_select_answer answer = {xcalloc(query.count + 1, sizeof(size_t))};
    task_decide(task, DECIDE_SELECT, &query, &answer);
    for (size_t i = 0; i < answer.count; i++)
        VEC_PUSH(&choice->order, answer.order[i]);
    free(answer.order);
    free(facts);
    return judge_pointer(task, choice, error);
}

void choice_free(struct choice *choice)
{
    catalog_free(&choice->catalog);
    VEC_FREE(&choice->order);
}
