/* The op that deletes old checkpoints, and each role's list of its own saves. */
#include "runtime/plan/ops.h"

void memory_forget(struct plan_memory *memory, const char *name)
{
    for (size_t i = memory->remembered.count; i-- > 0;) {
        if (strcmp(memory->remembered.items[i], name) == 0) {
            free(memory->remembered.items[i]);
            VEC_REMOVE(&memory->remembered, i);
        }
    }
}

void memory_remember(struct plan_memory *memory, const char *name)
{
    memory_forget(memory, name);
    VEC_PUSH(&memory->remembered, xstrdup(name));
}

static void before_file(void *task)
{
    task_point(task, "prune.file");
}

static int delete_member(struct plan_run *run, struct act act, const char *member)
{
    char *path = path_join(run->order->dir, member);
    int result = 0;
    if (act.row->to) {
        act.fields.checkpoint = member;
        char *away = act_path(run, &act, act.row->to);
        result = run->files->rename(run->files, path, away);
        free(path);
        path = away;
    }
    if (result == 0)
        result = path_remove(run->files, path, &(struct removal_hook){before_file, run->task});
    int status = path_is_absent(result) ? 0 : run_check(run, result, "delete", path);
    free(path);
    return status;
}

static int delete_checkpoint(struct plan_run *run, const struct act *act,
                             const struct catalog_entry *entry)
{
    task_point(run->task, "prune.checkpoint");
    memory_forget(run->memory, entry->name);
    int status = 0;
    /* Backwards, so that an index goes before the data that it describes. */
    for (size_t i = entry->members.count; status == 0 && i-- > 0;)
        status = delete_member(run, *act, entry->members.items[i]);
    return status;
}

static void mark_remembered(const struct plan_run *run, struct catalog *catalog)
{
    const strings *names = &run->memory->remembered;
    for (size_t i = catalog->entries.count; i-- > 0;)
        if (strcmp(catalog->entries.items[i].dir, run->order->dir) != 0)
            catalog_drop(catalog, i);
    for (size_t i = 0; i < names->count; i++) {
        struct catalog_entry *entry = catalog_find(catalog, names->items[i]);
        int64_t number;
        if (!entry && layout_member(&run->job->protocol.layout, names->items[i], &number) >= 0)
            entry = catalog_add(catalog, run->order->dir, names->items[i], number);
        if (entry)
            entry->facts.remembered = (int64_t)i;
    }
}

int op_prune(struct plan_run *run, const struct act *act)
{
    struct catalog catalog;
    if (catalog_scan(run->files, &run->job->protocol.layout, run->order->dir, &catalog,
                     run->error) < 0)
        return LOAD_IO_ERROR;
    mark_remembered(run, &catalog);
    const struct catalog_entry *saving = catalog_find(&catalog, run->order->name);
    struct ckptsim_checkpoint *facts = catalog_facts(&catalog);
    struct ckptsim_prune_query query = {
        facts, catalog.entries.count, run->job->checkpoint.keep,
        saving && saving->members.count > 0 ? saving - catalog.entries.items : CKPTSIM_NONE};
    struct ckptsim_prune_answer answer = {xcalloc(query.count + 1, sizeof(bool))};
    task_decide(run->task, DECIDE_PRUNE, &query, &answer);
    int status = 0;
    for (size_t i = 0; status == 0 && i < query.count; i++)
        if (answer.remove[i])
            status = delete_checkpoint(run, act, &catalog.entries.items[i]);
    free(answer.remove);
    free(facts);
    catalog_free(&catalog);
    return status;
}
