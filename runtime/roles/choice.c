#include "runtime/roles/choice.h"

int choice_scan(struct task *task, const char *dir, struct choice *choice, struct error *error)
{
    *choice = (struct choice){0};
    return catalog_scan(task->env->files, &task->job->protocol.layout, dir, &choice->catalog,
                        error);
}

void choice_select(struct task *task, struct choice *choice)
{
    struct ckptsim_checkpoint *facts = catalog_facts(&choice->catalog);
    struct ckptsim_select_query query = {facts, choice->catalog.entries.count};
    struct ckptsim_select_answer answer = {xcalloc(query.count + 1, sizeof(size_t))};
    task_decide(task, DECIDE_SELECT, &query, &answer);
    for (size_t i = 0; i < answer.count; i++)
        VEC_PUSH(&choice->order, answer.order[i]);
    free(answer.order);
    free(facts);
}

void choice_free(struct choice *choice)
{
    catalog_free(&choice->catalog);
    VEC_FREE(&choice->order);
}
