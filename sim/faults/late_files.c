#include <errno.h>
#include <sys/param.h>

#include "sim/faults/descriptor.h"

struct late_files_settings {
    int64_t delay;
};
#define SETTINGS_TYPE struct late_files_settings

static const struct key late_files_keys[] = {
    VICTIM_KEY("late_files", "it sees the names that other hosts make only after a delay"),
    DELAY_KEY("from a name's making until it is seen"),
    CONDITION_KEYS,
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

/* Returns the name that the record made or tried to make, or NULL. */
static const char *name_made(const struct record *record)
{
    if (record->kind != RECORD_FILE || record->role == HARNESS ||
        (record->result < 0 && record->result != -EEXIST))
        return NULL;
    return record->op == FILE_OP_CREATE || record->op == FILE_OP_MKDIR ? record->path
                                                                       : record->name;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && strchr("/", path[length]);
}

static bool is_same_host(const struct caller *caller, const struct record *record)
{
    const struct launch *then = &caller->live->run->scenario->launches.items[record->launch];
    return strcmp(then->hosts.items[record->role], caller->live->spec->hosts.items[caller->role]) ==
           0;
}

/*
 * Returns the latest record after `since` in which another host made the name or a folder above it,
 * or NULL if there is none or this host has used the name since. The search goes through the new
 * records, newest first, and then through those that are already in the run.
 */
static const struct record *find_maker(const struct caller *caller, const char *path, int64_t since)
{
    const struct live_launch *live = caller->live;
    const struct link *link = atomic_load(&live->new_records->top);
    for (size_t earlier = live->run->records.count; link || earlier > 0;
         link = link ? link->next : NULL) {
        const struct record *record =
            link ? (const struct record *)link : live->run->records.items[--earlier];
        const char *name = name_made(record);
        if (record->time <= since)
            break;
        if (!name)
            continue;
        if (is_same_host(caller, record)) {
            if (is_within(name, path) || (record->result == 0 && is_within(path, name)))
                break;
        } else if (record->result == 0 && !record->replaces && is_within(path, name)) {
            return record;
        }
    }
    return NULL;
}

static int64_t hidden_until(struct caller *caller, const struct fault *fault, const char *path)
{
    const struct live_launch *live = caller->live;
    int64_t delay = SETTINGS(fault)->delay;
    const struct record *maker = find_maker(caller, path, launch_now(live) - delay);
    if (!maker || !fault_strike(caller, fault))
        return -1;
    return MIN(maker->time + delay, fault_end(live, fault));
}

FAULT_TYPE(late_files) = {
    {"late files", late_files_keys, finish},
    "its victim looked for no file that another host had just made",
    .needs = TARGET_LATE_NAMES,
    .search = {9, FAMILY_SURROUNDINGS, 2, "{late_files: $victim, delay: $time, $moment}"},
    .hidden_until = hidden_until,
};
