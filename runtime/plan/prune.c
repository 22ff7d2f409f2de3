/* The op that deletes old checkpoints, and each role's list of its own saves. */
#include <pthread.h>

#include "runtime/plan/ops.h"

/* A role's savers share its list, and outside lockstep they run at the same time. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static void remove_name(strings *names, const char *name)
{
    for (int at; (at = strings_index(names, name)) >= 0;) {
        free(names->items[at]);
        VEC_REMOVE(names, at);
    }
}

static void unlist(struct plan_context *context, const char *name)
{
    remove_name(&context->remembered, name);
    remove_name(&context->spared, name);
}

void saves_forget(struct plan_context *context, const char *name)
{
    pthread_mutex_lock(&list_lock);
    unlist(context, name);
    pthread_mutex_unlock(&list_lock);
}

void saves_remember(struct plan_context *context, const char *name)
{
    pthread_mutex_lock(&list_lock);
    unlist(context, name);
    VEC_PUSH(&context->remembered, xstrdup(name));
    pthread_mutex_unlock(&list_lock);
}

char *saves_previous(const struct plan_context *context, const char *name)
{
    AUTO(strings_free) strings names = saves_remembered(context);
    int at = strings_index(&names, name);
    return at > 0 ? xstrdup(names.items[at - 1]) : NULL;
}

strings saves_remembered(const struct plan_context *context)
{
    strings names = {0};
    pthread_mutex_lock(&list_lock);
    VEC_EACH (name, &context->remembered)
        VEC_PUSH(&names, xstrdup(*name));
    pthread_mutex_unlock(&list_lock);
    return names;
}

static void before_file(void *task)
{
    task_point(task, "prune.file");
}

static int delete_member(struct plan_run *run, struct op_call call, const char *member)
{
    AUTO_FREE char *path = path_join(run->request->dir, member);
    int result = 0;
    if (call.row->to) {
        call.fields.checkpoint = member;
        char *away = call_path(run, &call, call.row->to);
        result = run->files->rename(run->files, path, away);
        free(path);
        path = away;
    }
    if (result == 0)
        result = path_remove(run->files, path, &(struct removal_hook){before_file, run->task});
    return path_is_absent(result) ? 0 : run_check(run, result, "delete", path);
}

static int delete_checkpoint(struct plan_run *run, const struct op_call *call,
                             const struct catalog_entry *entry)
{
    task_point(run->task, "prune.checkpoint");
    saves_forget(run->context, entry->name);
    int status = 0;
    /* The members are deleted last first, so that an index goes before the data it describes. */
    for (size_t i = entry->members.count; status == 0 && i-- > 0;)
        status = delete_member(run, *call, entry->members.items[i]);
    return status;
}

static void mark_remembered(const struct plan_run *run, struct catalog *catalog)
{
    AUTO(strings_free) strings names = saves_remembered(run->context);
    for (size_t i = catalog->entries.count; i-- > 0;)
        if (strcmp(catalog->entries.items[i].dir, run->request->dir) != 0)
            catalog_drop(catalog, i);
    VEC_EACH (name, &names) {
        int64_t number;
        if (!catalog_find(catalog, *name) &&
            layout_member(&run->job->protocol.layout, *name, &number) >= 0)
            catalog_add(catalog, run->request->dir, *name, number);
    }
    catalog_mark_remembered(catalog, run->request->dir, &names);
}

/* No built-in decision removes anything while there is room, so a long list need not be read. */
static bool has_room(struct plan_run *run)
{
    int64_t keep = run->job->checkpoint.keep, stored = ++run->context->stored;
    return stored > MANY_CHECKPOINTS && (keep == 0 || stored < keep) &&
           decision_is_builtin(&run->job->protocol.decisions[DECIDE_PRUNE]);
}

/*
 * Puts off the removal of every checkpoint that a kept delta, or the one being saved, is built on.
 * A decision need not name it twice: it goes at the first prune that finds it no longer needed.
 */
static void spare_parents(struct plan_run *run, const struct catalog *catalog, bool *remove)
{
    const struct catalog_entry *entries = catalog->entries.items;
    size_t count = catalog->entries.count;
    struct plan_context *context = run->context;
    AUTO_FREE bool *needed = xcalloc(count + 1, sizeof *needed);
    pthread_mutex_lock(&list_lock);
    for (size_t i = 0; i < count; i++) {
        remove[i] |= strings_index(&context->spared, entries[i].name) >= 0;
        bool stays = !remove[i] || strcmp(entries[i].name, run->request->parent.name) == 0;
        for (const struct catalog_entry *link = stays ? &entries[i] : NULL;
             link && !needed[link - entries]; link = catalog_parent(catalog, link))
            needed[link - entries] = true;
    }
    for (size_t i = 0; i < count; i++) {
        if (!remove[i] || !needed[i])
            continue;
        remove[i] = false;
        unlist(context, entries[i].name);
        VEC_PUSH(&context->spared, xstrdup(entries[i].name));
    }
    pthread_mutex_unlock(&list_lock);
}

/* A chain goes from its end, so that whatever a crash leaves of it still loads. */
static int delete_chosen(struct plan_run *run, const struct op_call *call,
                         const struct catalog *catalog, const bool *remove)
{
    const struct catalog_entry *entries = catalog->entries.items;
    int status = 0;
    for (size_t i = catalog->entries.count; status == 0 && i-- > 0;)
        if (remove[i] && entries[i].parent)
            status = delete_checkpoint(run, call, &entries[i]);
    for (size_t i = 0; status == 0 && i < catalog->entries.count; i++)
        if (remove[i] && !entries[i].parent)
            status = delete_checkpoint(run, call, &entries[i]);
    return status;
}

/* A scan learns of parents from manifests. Shards are opened only if there may be deltas. */
static int find_parents(struct plan_run *run, struct catalog *catalog)
{
    const struct layout *layout = &run->job->protocol.layout;
    if (layout->manifest || !layout->shard ||
        (run->job->checkpoint.full_every <= 1 && !run->context->loaded_delta))
        return 0;
    return catalog_find_parents(run->files, layout, catalog, run->error);
}

int op_prune(struct plan_run *run, const struct op_call *call)
{
    if (has_room(run))
        return 0;
    AUTO(catalog_free) struct catalog catalog;
    if (catalog_scan(run->files, &run->job->protocol.layout, run->request->dir, &catalog,
                     run->error) < 0 ||
        find_parents(run, &catalog) < 0)
        return LOAD_IO_ERROR;
    mark_remembered(run, &catalog);
    run->context->stored = (int64_t)catalog.entries.count;
    const struct catalog_entry *saving = catalog_find(&catalog, run->request->name);
    /* If an overlapping save has pruned this one, the decision would think it still to come. */
    if (run->request->background && savers_per_role(run->job) > 1 &&
        (!saving || saving->facts.remembered == CKPTSIM_NONE))
        return 0;
    AUTO_FREE struct ckptsim_checkpoint *facts = catalog_facts(&catalog);
    struct ckptsim_prune_query query = {
        facts, catalog.entries.count, run->job->checkpoint.keep,
        saving && saving->members.count > 0 ? saving - catalog.entries.items : CKPTSIM_NONE};
    struct ckptsim_prune_answer answer = {xcalloc(query.count + 1, sizeof(bool))};
    task_decide(run->task, DECIDE_PRUNE, &query, &answer);
    spare_parents(run, &catalog, answer.remove);
    int status = delete_chosen(run, call, &catalog, answer.remove);
    free(answer.remove);
    return status;
}
