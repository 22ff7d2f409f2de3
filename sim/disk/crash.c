/*
 * A crash is a list of risks, each with a few outcomes, of which 0 loses nothing and 1 loses most.
 * A state is one outcome for each risk. Many give the same folder, so they are told apart by
 * digest, and the one with the fewest losses stands for the rest.
 */
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/base/digest_map.h"
#include "sim/disk/internal.h"

enum { NO_RISK = -1 };

/* What one node is like in one outcome. */
struct variant {
    struct disk_loss loss;
    uint64_t size, digest;
    mode_t mode;
    int64_t modified_ns;
};

struct node_outcomes {
    VEC(struct variant) variants; /* none unless some state can hold the node */
    int risk;
    bool matters; /* some state has it at a path that is not ignored */
    bool on_path; /* while walking: lost renames can put a folder inside itself */
};

struct pending_name {
    size_t op;
    int risk;
    uint32_t lost_up_to; /* it is lost in its risk's outcomes from 1 to this */
};

struct disk_crash {
    const struct disk_log *log;
    struct disk_crash_options options;
    disk_node *durable;          /* by slot */
    struct node_outcomes *nodes; /* by node */
    VEC(struct pending_name) pending;
    VEC(uint32_t) risks;    /* the number of outcomes of each */
    VEC(uint32_t *) states; /* an outcome for each risk */
    struct digest_map seen;
    bool bounded;
};

static const char *const model_names[] = {"kill", "ext4", "posix"};

const char *disk_model_name(enum disk_model model)
{
    return model_names[model];
}

int disk_model_parse(const char *name, enum disk_model *model, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(model_names); i++)
        if (strcmp(name, model_names[i]) == 0) {
            *model = (enum disk_model)i;
            return 0;
        }
    return fail(error, "'%s' is not a disk model; use kill, ext4 or posix", name);
}

static bool is_durable(const struct disk_crash *crash, const struct disk_record *record, int half)
{
    size_t by = crash->options.model == DISK_EXT4 ? record->durable_by
                                                  : record->assignments[half].synced_by;
    return crash->options.model == DISK_KILL || by < crash->options.after;
}

static bool is_ignored(const struct disk_crash *crash, const char *path)
{
    return crash->options.ignore && path && crash->options.ignore(crash->options.context, path);
}

static void find_pending_names(struct disk_crash *crash)
{
    const struct disk_log *log = crash->log;
    for (size_t slot = 0; slot < log->names.slots.count; slot++)
        crash->durable[slot] = DISK_NO_NODE;
    VEC_EACH (index, &log->name_changes) {
        if (*index >= crash->options.after)
            break;
        const struct disk_record *record = &log->records.items[*index];
        bool pending = false;
        for (int i = 0; i < record->assignment_count; i++) {
            if (is_durable(crash, record, i))
                crash->durable[record->assignments[i].slot] = record->assignments[i].node;
            else
                pending = true;
        }
        if (pending)
            *VEC_ADD(&crash->pending) = (struct pending_name){*index, NO_RISK, 0};
    }
}

static void add_variant(struct disk_crash *crash, disk_node node, struct disk_loss loss)
{
    struct disk_content content;
    content_build(crash->log, node, crash->options.after, &loss, &content);
    struct variant variant = {loss, content.size, content_digest(crash->log, &content),
                              content.mode, content.modified_ns};
    VEC_FREE(&content.extents);
    const char *target = crash->log->nodes.items[node].target;
    if (target)
        variant.digest = XXH3_64bits(target, strlen(target));
    struct node_outcomes *possible = &crash->nodes[node];
    VEC_EACH (other, &possible->variants)
        if (other->digest == variant.digest)
            return;
    VEC_PUSH(&possible->variants, variant);
}

static void add_data_risk(struct disk_crash *crash, disk_node file)
{
    loss_list losses = {0};
    content_losses(crash->log, file, &crash->options, &losses);
    VEC_EACH (loss, &losses)
        add_variant(crash, file, *loss);
    VEC_FREE(&losses);
    struct node_outcomes *possible = &crash->nodes[file];
    if (possible->variants.count > 1) {
        possible->risk = (int)crash->risks.count;
        VEC_PUSH(&crash->risks, possible->variants.count);
    }
}

static void reach(struct disk_crash *crash, disk_node node, const char *path, bool ignored);

static void reach_slot(struct disk_crash *crash, int slot, disk_node node, const char *folder,
                       bool ignored)
{
    if (node == DISK_NO_NODE)
        return;
    char *path = path_join(folder, crash->log->names.slots.items[slot].name);
    reach(crash, node, path, ignored || is_ignored(crash, path));
    free(path);
}

/* Visits only the nodes that some state can hold, so that durably deleted files add no risks. */
static void reach(struct disk_crash *crash, disk_node node, const char *path, bool ignored)
{
    const struct disk_log *log = crash->log;
    struct node_outcomes *possible = &crash->nodes[node];
    if (possible->variants.count == 0) {
        possible->risk = NO_RISK;
        add_variant(crash, node, (struct disk_loss){0});
    } else if (possible->matters || ignored) {
        return;
    }
    possible->matters = !ignored;
    if (!disk_is_folder(log, node)) {
        if (!ignored)
            add_data_risk(crash, node);
        return;
    }
    VEC_EACH (slot, &log->names.nodes.items[node].slots)
        reach_slot(crash, *slot, crash->durable[*slot], path, ignored);
    VEC_EACH (pending, &crash->pending) {
        const struct disk_record *record = &log->records.items[pending->op];
        for (int i = 0; i < record->assignment_count; i++) {
            const struct name_assignment *half = &record->assignments[i];
            if (log->names.slots.items[half->slot].folder == node && !is_durable(crash, record, i))
                reach_slot(crash, half->slot, half->node, path, ignored);
        }
    }
}

static bool name_matters(const struct disk_crash *crash, const struct disk_record *record)
{
    if (is_ignored(crash, record->op.path) &&
        (!record->op.new_path || is_ignored(crash, record->op.new_path)))
        return false;
    for (int i = 0; i < record->assignment_count; i++)
        if (!is_durable(crash, record, i) &&
            crash->nodes[crash->log->names.slots.items[record->assignments[i].slot].folder].matters)
            return true;
    return false;
}

/* Under posix each name is a risk. Under ext4 they share one: outcome n keeps the first n - 1. */
static void add_name_risks(struct disk_crash *crash)
{
    bool first = true;
    VEC_EACH (pending, &crash->pending) {
        if (!name_matters(crash, &crash->log->records.items[pending->op]))
            continue;
        if (first || crash->options.model == DISK_POSIX)
            VEC_PUSH(&crash->risks, 1);
        first = false;
        pending->risk = (int)crash->risks.count - 1;
        pending->lost_up_to = crash->risks.items[pending->risk]++;
    }
}

struct walk {
    const struct disk_crash *crash;
    const uint32_t *outcomes;
    const disk_node *names; /* by slot */
    struct disk_state *state;
};

static void walk_folder(const struct walk *walk, disk_node folder, const char *path, bool ignored)
{
    const struct disk_crash *crash = walk->crash;
    crash->nodes[folder].on_path = true;
    VEC_EACH (slot, &crash->log->names.nodes.items[folder].slots) {
        disk_node node = walk->names[*slot];
        if (node == DISK_NO_NODE || crash->nodes[node].on_path)
            continue;
        const struct node_outcomes *possible = &crash->nodes[node];
        const struct variant *is =
            &possible->variants
                 .items[possible->risk == NO_RISK ? 0 : walk->outcomes[possible->risk]];
        struct disk_entry entry = {.path =
                                       path_join(path, crash->log->names.slots.items[*slot].name),
                                   .node = node,
                                   .mode = is->mode,
                                   .size = is->size,
                                   .digest = is->digest,
                                   .modified_ns = is->modified_ns,
                                   .loss = is->loss};
        entry.ignored = ignored || is_ignored(crash, entry.path);
        VEC_PUSH(&walk->state->entries, entry);
        if (!entry.ignored)
            walk->state->digest = XXH3_64bits_withSeed(
                entry.path, strlen(entry.path),
                rng_derive(walk->state->digest, entry.digest ^ (entry.mode & S_IFMT)));
        if (S_ISDIR(entry.mode))
            walk_folder(walk, node, entry.path, entry.ignored);
    }
    crash->nodes[folder].on_path = false;
}

static void build_state(const struct disk_crash *crash, const uint32_t *outcomes,
                        struct disk_state *state)
{
    const struct disk_log *log = crash->log;
    *state = (struct disk_state){.log = log, .after = crash->options.after};
    disk_node *names = xmemdup(crash->durable, (log->names.slots.count + 1) * sizeof *names);
    VEC_EACH (pending, &crash->pending) {
        uint32_t outcome = pending->risk == NO_RISK ? 0 : outcomes[pending->risk];
        if (outcome >= 1 && outcome <= pending->lost_up_to) {
            VEC_PUSH(&state->lost_names, pending->op);
            continue;
        }
        const struct disk_record *record = &log->records.items[pending->op];
        for (int i = 0; i < record->assignment_count; i++)
            if (!is_durable(crash, record, i))
                names[record->assignments[i].slot] = record->assignments[i].node;
    }
    walk_folder(&(struct walk){crash, outcomes, names, state}, DISK_ROOT, ".", false);
    free(names);
}

static void consider(struct disk_crash *crash, const uint32_t *outcomes)
{
    struct disk_state state;
    build_state(crash, outcomes, &state);
    if (!digest_map_find(&crash->seen, state.digest)) {
        digest_map_put(&crash->seen, state.digest, 0);
        VEC_PUSH(&crash->states, xmemdup(outcomes, (crash->risks.count + 1) * sizeof *outcomes));
    }
    disk_state_free(&state);
}

/* Every risk at `rest`, and then each in turn at its other outcomes. */
static void consider_around(struct disk_crash *crash, uint32_t *outcomes, uint32_t rest)
{
    for (size_t i = 0; i < crash->risks.count; i++)
        outcomes[i] = rest;
    consider(crash, outcomes);
    for (size_t i = 0; i < crash->risks.count; i++) {
        for (outcomes[i] = 0; outcomes[i] < crash->risks.items[i]; outcomes[i]++)
            if (outcomes[i] != rest)
                consider(crash, outcomes);
        outcomes[i] = rest;
    }
}

static void enumerate(struct disk_crash *crash)
{
    size_t limit = crash->options.limit ? crash->options.limit : DISK_DEFAULT_LIMIT;
    size_t count = crash->risks.count, product = 1;
    const uint32_t *sizes = crash->risks.items;
    for (size_t i = 0; i < count && product <= limit; i++)
        product *= sizes[i];
    crash->bounded = count > 1 && product > limit;

    uint32_t *outcomes = xcalloc(count + 1, sizeof *outcomes);
    consider_around(crash, outcomes, 0);
    if (count > 1)
        consider_around(crash, outcomes, 1);
    uint64_t rng = crash->options.after;
    for (size_t n = 0; count > 1 && n < (crash->bounded ? limit : product); n++) {
        if (crash->bounded && crash->states.count >= limit)
            break;
        for (size_t i = 0, rest = n; i < count; rest /= sizes[i++])
            outcomes[i] = crash->bounded ? rng_below(&rng, sizes[i]) : rest % sizes[i];
        consider(crash, outcomes);
    }
    free(outcomes);
}

struct disk_crash *disk_crash_new(const struct disk_log *log,
                                  const struct disk_crash_options *options)
{
    if (options->after > log->records.count)
        die("a crash after %zu operations of a log of %zu", options->after, log->records.count);
    struct disk_crash *crash = xcalloc(1, sizeof *crash);
    crash->log = log;
    crash->options = *options;
    crash->durable = xcalloc(log->names.slots.count + 1, sizeof *crash->durable);
    crash->nodes = xcalloc(log->nodes.count, sizeof *crash->nodes);
    find_pending_names(crash);
    reach(crash, DISK_ROOT, ".", false);
    add_name_risks(crash);
    enumerate(crash);
    return crash;
}

void disk_crash_free(struct disk_crash *crash)
{
    if (!crash)
        return;
    for (size_t node = 0; node < crash->log->nodes.count; node++)
        VEC_FREE(&crash->nodes[node].variants);
    VEC_EACH (outcomes, &crash->states)
        free(*outcomes);
    VEC_FREE(&crash->states);
    VEC_FREE(&crash->risks);
    VEC_FREE(&crash->pending);
    digest_map_free(&crash->seen);
    free(crash->nodes);
    free(crash->durable);
    free(crash);
}

size_t disk_crash_count(const struct disk_crash *crash)
{
    return crash->states.count;
}

bool disk_crash_bounded(const struct disk_crash *crash)
{
    return crash->bounded;
}

size_t disk_crash_pick(const struct disk_crash *crash, uint64_t seed)
{
    size_t lossy = crash->states.count - 1;
    return (lossy > 0) + rng_below(&seed, lossy);
}

void disk_crash_state(const struct disk_crash *crash, size_t number, struct disk_state *state)
{
    if (number >= crash->states.count)
        die("a crash has no state %zu of %zu", number, crash->states.count);
    build_state(crash, crash->states.items[number], state);
}

void disk_state_free(struct disk_state *state)
{
    VEC_EACH (entry, &state->entries)
        free(entry->path);
    VEC_FREE(&state->entries);
    VEC_FREE(&state->lost_names);
}
