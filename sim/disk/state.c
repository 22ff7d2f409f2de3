/* Builds the folder that one combination of outcomes leaves. */
#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/disk/risks.h"

struct naming naming_new(const struct disk_log *log)
{
    struct naming naming = {xcalloc(log->names.slots.count + 1, sizeof *naming.nodes),
                            xcalloc(log->nodes.count, sizeof *naming.dates)};
    for (size_t slot = 0; slot < log->names.slots.count; slot++)
        naming.nodes[slot] = DISK_NO_NODE;
    return naming;
}

void naming_free(struct naming *naming)
{
    free(naming->nodes);
    free(naming->dates);
}

/* Linux sets the ctime of the folder, of what gains the name and of what loses it. */
void naming_apply(struct naming *naming, const struct disk_log *log, size_t op, int half)
{
    const struct disk_record *record = &log->records.items[op];
    const struct name_assignment *assignment = &record->assignments[half];
    disk_node folder = log->names.slots.items[assignment->slot].folder;
    naming->nodes[assignment->slot] = assignment->node;
    naming->dates[folder].filled_after = MAX(naming->dates[folder].filled_after, op + 1);
    const disk_node changed[] = {folder, assignment->node, assignment->previous};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        if (changed[i] != DISK_NO_NODE && naming->dates[changed[i]].changed_ns < record->changed_ns)
            naming->dates[changed[i]].changed_ns = record->changed_ns;
}

struct state_builder *state_builder_new(const struct disk_log *log)
{
    struct state_builder *builder = xcalloc(1, sizeof *builder);
    builder->naming = naming_new(log);
    builder->paths = xcalloc(log->names.slots.count + 1, sizeof *builder->paths);
    builder->state.log = log;
    return builder;
}

void state_builder_free(struct state_builder *builder)
{
    for (size_t slot = 0; slot < builder->state.log->names.slots.count; slot++)
        free(builder->paths[slot].text);
    free(builder->paths);
    strings_free(&builder->moved);
    naming_free(&builder->naming);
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

static const struct slot_path *path_of(const struct walk *walk, int slot,
                                       const struct slot_path *folder)
{
    struct slot_path *path = &walk->crash->builder->paths[slot];
    if (path->text && path->folder_digest == folder->digest)
        return path;
    if (path->text)
        VEC_PUSH(&walk->crash->builder->moved, path->text);
    path->text = path_join(folder->text, walk->crash->log->names.slots.items[slot].name);
    path->digest = XXH3_64bits(path->text, strlen(path->text));
    path->folder_digest = folder->digest;
    path->ignored = folder->ignored || crash_ignores(walk->crash, path->text);
    return path;
}

static void add_entry(const struct disk_crash *crash, disk_node node, const struct variant *is,
                      const struct slot_path *path)
{
    const struct name_dates *dates = &crash->builder->naming.dates[node];
    struct disk_entry *entry = VEC_ADD(&crash->builder->state.entries);
    entry->path = path->text;
    entry->path_digest = path->digest;
    entry->ignored = path->ignored;
    entry->node = node;
    entry->mode = is->mode;
    entry->size = is->size;
    entry->digest = is->digest;
    entry->loss = is->loss;
    entry->modified_ns = dates->filled_after > is->dated_after
                             ? crash->log->records.items[dates->filled_after - 1].time_ns
                             : is->modified_ns;
    entry->changed_ns = MAX(is->changed_ns, dates->changed_ns);
}

static void walk_folder(const struct walk *walk, disk_node folder, struct slot_path above)
{
    const struct disk_crash *crash = walk->crash;
    const struct naming *naming = &crash->builder->naming;
    struct disk_state *state = &crash->builder->state;
    crash->nodes[folder].on_path = true;
    VEC_EACH (slot, &crash->log->names.nodes.items[folder].slots) {
        disk_node node = naming->nodes[*slot];
        if (node == DISK_NO_NODE || crash->nodes[node].on_path)
            continue;
        const struct node_outcomes *possible = &crash->nodes[node];
        const struct variant *is =
            &possible->variants.items[outcome_of(&walk->combination, possible->risk)];
        const struct slot_path *path = path_of(walk, *slot, &above);
        if (!walk->digest_only)
            add_entry(crash, node, is, path);
        if (!path->ignored)
            state->digest += rng_derive(path->digest, is->digest ^ (is->mode & S_IFMT));
        if (S_ISDIR(is->mode))
            walk_folder(walk, node, *path);
    }
    crash->nodes[folder].on_path = false;
}

static const struct disk_state *build(const struct walk *walk)
{
    const struct disk_crash *crash = walk->crash;
    const struct disk_log *log = crash->log;
    struct state_builder *builder = crash->builder;
    struct disk_state *state = &builder->state;
    struct naming *naming = &builder->naming;
    state->after = crash->options.after;
    state->entries.count = state->lost_names.count = state->digest = 0;
    strings_free(&builder->moved);
    builder->moved = (strings){0};
    memcpy(naming->nodes, crash->durable.nodes, log->names.slots.count * sizeof *naming->nodes);
    if (!walk->digest_only)
        memcpy(naming->dates, crash->durable.dates, log->nodes.count * sizeof *naming->dates);
    VEC_EACH (pending, &crash->pending) {
        uint32_t outcome = outcome_of(&walk->combination, pending->risk);
        if (outcome >= 1 && outcome <= pending->lost_up_to) {
            VEC_PUSH(&state->lost_names, pending->op);
            continue;
        }
        const struct name_assignment *halves = log->records.items[pending->op].assignments;
        for (int i = 0; i < 2; i++) {
            if (pending->is_pending[i] && walk->digest_only)
                naming->nodes[halves[i].slot] = halves[i].node;
            else if (pending->is_pending[i])
                naming_apply(naming, log, pending->op, i);
        }
    }
    walk_folder(walk, DISK_ROOT, (struct slot_path){(char[]){"."}});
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
