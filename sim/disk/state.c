/* Builds the folder that one combination of outcomes leaves. */
#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/disk/risks.h"

/* Linux sets the ctime of the folder, of what gains the name and of what loses it. */
static void apply_dates(struct name_dates *dates, const struct pending_half *half, size_t op,
                        int64_t changed_ns)
{
    if (half->folder != NOT_HELD)
        dates[half->folder].filled_after = MAX(dates[half->folder].filled_after, op + 1);
    const int changed[] = {half->folder, half->node, half->previous};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        if (changed[i] != NOT_HELD)
            dates[changed[i]].changed_ns = MAX(dates[changed[i]].changed_ns, changed_ns);
}

struct state_builder *state_builder_new(const struct disk_crash *crash)
{
    struct state_builder *builder = xcalloc(1, sizeof *builder);
    VEC_EACH (node, &crash->durable.nodes)
        VEC_ADD(&builder->naming.nodes);
    VEC_EACH (dates, &crash->durable.dates)
        VEC_ADD(&builder->naming.dates);
    builder->paths = xcalloc(crash->slots.count, sizeof *builder->paths);
    builder->state.log = crash->log;
    return builder;
}

void state_builder_free(struct state_builder *builder)
{
    for (size_t name = 0; name < builder->naming.nodes.count; name++)
        free(builder->paths[name].text);
    free(builder->paths);
    strings_free(&builder->moved);
    VEC_FREE(&builder->naming.nodes);
    VEC_FREE(&builder->naming.dates);
    VEC_FREE(&builder->state.entries);
    VEC_FREE(&builder->state.lost_names);
    free(builder);
}

static uint32_t outcome_of(const struct combination *combination, int risk)
{
    if (risk == NO_RISK)
        return 0;
    if (combination->each)
        return combination->each[risk];
    return risk == combination->risk ? combination->outcome : combination->rest;
}

struct walk {
    const struct disk_crash *crash;
    struct combination combination;
    bool digest_only; /* no entries and no times are wanted */
};

static const struct slot_path *path_of(const struct walk *walk, size_t name,
                                       const struct slot_path *folder)
{
    struct slot_path *path = &walk->crash->builder->paths[name];
    if (path->text && path->folder_digest == folder->digest)
        return path;
    if (path->text)
        VEC_PUSH(&walk->crash->builder->moved, path->text);
    int slot = walk->crash->slots.items[name];
    path->text = path_join(folder->text, walk->crash->log->names.slots.items[slot].name);
    path->digest = XXH3_64bits(path->text, strlen(path->text));
    path->folder_digest = folder->digest;
    path->ignored = folder->ignored || crash_ignores(walk->crash, path->text);
    return path;
}

static void add_entry(const struct disk_crash *crash, int node, const struct variant *is,
                      const struct slot_path *path)
{
    const struct name_dates *dates = &crash->builder->naming.dates.items[node];
    struct disk_entry *entry = VEC_ADD(&crash->builder->state.entries);
    entry->path = path->text;
    entry->path_digest = path->digest;
    entry->ignored = path->ignored;
    entry->node = crash->nodes.items[node].id;
    entry->mode = is->mode;
    entry->size = is->size;
    entry->digest = is->digest;
    entry->loss = is->loss;
    entry->modified_ns = dates->filled_after > is->dated_after
                             ? crash->log->records.items[dates->filled_after - 1].time_ns
                             : is->modified_ns;
    entry->changed_ns = MAX(is->changed_ns, dates->changed_ns);
}

static void walk_folder(const struct walk *walk, struct node_outcomes *folder,
                        struct slot_path above)
{
    const struct disk_crash *crash = walk->crash;
    folder->on_path = true;
    for (size_t name = folder->first_name; name < folder->end_name; name++) {
        int node = crash->builder->naming.nodes.items[name];
        if (node == NOT_HELD || crash->nodes.items[node].on_path)
            continue;
        struct node_outcomes *possible = &crash->nodes.items[node];
        const struct variant *is =
            &possible->variants.items[outcome_of(&walk->combination, possible->risk)];
        const struct slot_path *path = path_of(walk, name, &above);
        if (!walk->digest_only)
            add_entry(crash, node, is, path);
        else if (!path->ignored)
            crash->builder->state.digest +=
                rng_derive(path->digest, is->digest ^ (is->mode & S_IFMT));
        if (S_ISDIR(is->mode))
            walk_folder(walk, possible, *path);
    }
    folder->on_path = false;
}

static const struct disk_state *build(const struct walk *walk)
{
    const struct disk_crash *crash = walk->crash;
    struct state_builder *builder = crash->builder;
    struct disk_state *state = &builder->state;
    struct naming *naming = &builder->naming;
    state->after = crash->options.after;
    state->entries.count = state->lost_names.count = 0;
    state->digest = walk->digest_only ? 0 : walk->combination.digest;
    strings_free(&builder->moved);
    builder->moved = (strings){0};
    if (naming->nodes.count > 0)
        memcpy(naming->nodes.items, crash->durable.nodes.items,
               naming->nodes.count * sizeof *naming->nodes.items);
    if (!walk->digest_only)
        memcpy(naming->dates.items, crash->durable.dates.items,
               naming->dates.count * sizeof *naming->dates.items);
    VEC_EACH (pending, &crash->pending) {
        uint32_t outcome = outcome_of(&walk->combination, pending->risk);
        if (outcome >= 1 && outcome <= pending->lost_up_to) {
            VEC_PUSH(&state->lost_names, pending->op);
            continue;
        }
        for (int i = 0; i < pending->half_count; i++) {
            const struct pending_half *half = &pending->halves[i];
            if (half->name != NOT_HELD)
                naming->nodes.items[half->name] = half->node;
            if (!walk->digest_only)
                apply_dates(naming->dates.items, half, pending->op,
                            crash->log->records.items[pending->op].changed_ns);
        }
    }
    walk_folder(walk, crash->nodes.items, (struct slot_path){(char[]){"."}});
    return state;
}

const struct disk_state *state_build(const struct disk_crash *crash, struct combination combination)
{
    return build(&(struct walk){crash, combination});
}

uint64_t state_digest(const struct disk_crash *crash, struct combination combination)
{
    return build(&(struct walk){crash, combination, .digest_only = true})->digest;
}

void disk_crash_state(const struct disk_crash *crash, size_t number, struct disk_state *state)
{
    const struct disk_state *built = disk_crash_peek(crash, number);
    *state = (struct disk_state){built->log, built->after, .digest = built->digest};
    VEC_EACH (entry, &built->entries) {
        struct disk_entry copy = *entry;
        copy.path = xstrdup(entry->path);
        VEC_PUSH(&state->entries, copy);
    }
    VEC_EACH (op, &built->lost_names)
        VEC_PUSH(&state->lost_names, *op);
}

void disk_state_free(struct disk_state *state)
{
    VEC_EACH (entry, &state->entries)
        free(entry->path);
    VEC_FREE(&state->entries);
    VEC_FREE(&state->lost_names);
}

void disk_state_after(const struct disk_log *log, size_t after, struct disk_state *state)
{
    struct disk_crash *crash = disk_crash_new(log, &(struct disk_crash_options){DISK_KILL, after});
    disk_crash_state(crash, 0, state);
    disk_crash_free(crash);
}
