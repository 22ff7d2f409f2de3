#include <sys/param.h>

#include "sim/faults/kit.h"

struct settings {
    int64_t delay;
};

static const struct key late_files_keys[] = {
    VICTIM_KEY("late_files", "it sees the names that other hosts make only after a delay"),
    DELAY_KEY("from a name's making until it is seen"),
    SPAN_KEYS,
    MOMENT_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    (void)target;
    if (binder->launch->storage == STORAGE_LOCAL)
        return reject(
            binder, node,
            "late_files needs shared storage: with local, no host ever sees another's files");
    return 0;
}

/* The name that the record made, or NULL. */
static const char *name_made(const struct record *record)
{
    if (record->kind != RECORD_FILE || record->result < 0 || record->role == HARNESS)
        return NULL;
    return record->op == FILE_OP_CREATE || record->op == FILE_OP_MKDIR ? record->path
                                                                       : record->name;
}

static bool is_same_host(const struct agent *agent, const struct record *record)
{
    const struct launch *then = &agent->world->scenario->launches.items[record->launch];
    return strcmp(then->hosts.items[record->role],
                  agent->world->launch->hosts.items[agent->role]) == 0;
}

/*
 * The latest record after `since` that made the name, or NULL. This launch's records are still
 * chained, newest first, and a role inherits the earlier ones when it is forked.
 */
static const struct record *find_maker(const struct world *world, const char *path, int64_t since)
{
    const struct link *link = atomic_load(&world->first->records.top);
    for (size_t earlier = world->run->records.count; link || earlier > 0;
         link = link ? link->next : NULL) {
        const struct record *record =
            link ? (const struct record *)link : world->run->records.items[--earlier];
        if (record->time <= since)
            break;
        if (name_made(record) && strcmp(name_made(record), path) == 0)
            return record;
    }
    return NULL;
}

static int64_t hidden_until(struct agent *agent, const struct fault *fault, const char *path)
{
    const struct world *world = agent->world;
    int64_t delay = SETTINGS(fault)->delay;
    const struct record *maker = find_maker(world, path, scheduler_now(world) - delay);
    if (!maker || is_same_host(agent, maker) || !fault_strike(agent, fault))
        return -1;
    return MIN(maker->time + delay, fault_end(world, fault));
}

static const struct fault_type late_files = {
    {"late files", late_files_keys, finish},
    "its victim looked for no file that another host had just made",
    .hidden_until = hidden_until,
};
REGISTER_FAULT(late_files)
