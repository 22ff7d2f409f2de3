/*
 * A crash is a list of risks, each with a few outcomes, of which 0 loses nothing and 1 loses most.
 * A state is one outcome for each risk. Many give the same folder, so they are told apart by
 * digest, and the one with the fewest losses stands for the rest.
 *
 * Stored scenarios name a state by its number. So on ext4 the states that need a periodic commit of
 * the journal are those of a second crash, and are numbered after all the others.
 */
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/disk/risks.h"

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
    size_t by = crash->options.model != DISK_EXT4 ? record->assignments[half].synced_by
                : crash->periodic_commits         ? record->durable_by
                                                  : record->committed_by;
    return crash->options.model == DISK_KILL || by < crash->options.after;
}

static void find_pending_names(struct disk_crash *crash)
{
    const struct disk_log *log = crash->log;
    VEC_EACH (index, &log->name_changes) {
        if (*index >= crash->options.after)
            break;
        const struct disk_record *record = &log->records.items[*index];
        struct pending_name pending = {*index, NO_RISK};
        for (int i = 0; i < record->assignment_count; i++) {
            pending.is_pending[i] = !is_durable(crash, record, i);
            if (!pending.is_pending[i])
                naming_apply(&crash->durable, log, *index, i);
        }
        if (pending.is_pending[0] || pending.is_pending[1])
            VEC_PUSH(&crash->pending, pending);
    }
}

static void add_variant(struct disk_crash *crash, disk_node node, struct disk_loss loss)
{
    struct disk_content content;
    content_build(crash->log, node, crash->options.after, &loss, &content);
    struct variant variant = {loss,
                              content.size,
                              content_digest(crash->log, &content),
                              content.mode,
                              content.modified_ns,
                              content.changed_ns,
                              content.dated_after};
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
    reach(crash, node, path, ignored || crash_ignores(crash, path));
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
        reach_slot(crash, *slot, crash->durable.nodes[*slot], path, ignored);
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
    if (crash_ignores(crash, record->op.path) &&
        (!record->op.new_path || crash_ignores(crash, record->op.new_path)))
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

static void consider(struct disk_crash *crash, struct digest_map *seen,
                     struct combination combination)
{
    uint64_t digest = state_digest(crash, combination);
    if (digest_map_find(seen, digest))
        return;
    digest_map_put(seen, digest, 0);
    if (combination.each)
        combination.each = xmemdup(combination.each, crash->risks.count * sizeof *combination.each);
    VEC_PUSH(&crash->states, combination);
}

/* Every risk at `rest`, and then each in turn at its other outcomes. */
static void consider_around(struct disk_crash *crash, struct digest_map *seen, uint32_t rest)
{
    consider(crash, seen, (struct combination){.risk = NO_RISK, .rest = rest});
    for (size_t i = 0; i < crash->risks.count; i++)
        for (uint32_t outcome = 0; outcome < crash->risks.items[i]; outcome++)
            if (outcome != rest)
                consider(crash, seen, (struct combination){NULL, (int)i, outcome, rest});
}

static void enumerate(struct disk_crash *crash, struct digest_map *seen)
{
    size_t limit = crash->options.limit ? crash->options.limit : DISK_DEFAULT_LIMIT;
    size_t count = crash->risks.count, product = 1;
    const uint32_t *sizes = crash->risks.items;
    for (size_t i = 0; i < count && product <= limit; i++)
        product *= sizes[i];
    crash->bounded = count > 1 && product > limit;

    consider_around(crash, seen, 0);
    if (count > 1)
        consider_around(crash, seen, 1);
    uint32_t *outcomes = xcalloc(count + 1, sizeof *outcomes);
    uint64_t rng = crash->options.after;
    for (size_t n = 0; count > 1 && n < (crash->bounded ? limit : product); n++) {
        if (crash->bounded && crash->states.count >= limit)
            break;
        for (size_t i = 0, rest = n; i < count; rest /= sizes[i++])
            outcomes[i] = crash->bounded ? rng_below(&rng, sizes[i]) : rest % sizes[i];
        consider(crash, seen, (struct combination){outcomes});
    }
    free(outcomes);
}

static struct disk_crash *list_states(const struct disk_log *log,
                                      const struct disk_crash_options *options,
                                      bool periodic_commits, struct digest_map *seen)
{
    struct disk_crash *crash = xcalloc(1, sizeof *crash);
    *crash = (struct disk_crash){log,
                                 *options,
                                 periodic_commits,
                                 naming_new(log),
                                 .nodes = xcalloc(log->nodes.count, sizeof *crash->nodes),
                                 .builder = state_builder_new(log)};
    find_pending_names(crash);
    reach(crash, DISK_ROOT, ".", false);
    add_name_risks(crash);
    enumerate(crash, seen);
    return crash;
}

static bool periodic_commits_matter(const struct disk_log *log, size_t after)
{
    VEC_EACH (index, &log->name_changes) {
        const struct disk_record *record = &log->records.items[*index];
        if (record->committed_by < after && record->durable_by >= after)
            return true;
    }
    return false;
}

struct disk_crash *disk_crash_new(const struct disk_log *log,
                                  const struct disk_crash_options *options)
{
    if (options->after > log->records.count)
        die("a crash after %zu operations of a log of %zu", options->after, log->records.count);
    struct digest_map seen = {0};
    struct disk_crash *crash = list_states(log, options, false, &seen);
    if (options->model == DISK_EXT4 && periodic_commits_matter(log, options->after))
        crash->further = list_states(log, options, true, &seen);
    digest_map_free(&seen);
    return crash;
}

void disk_crash_free(struct disk_crash *crash)
{
    if (!crash)
        return;
    disk_crash_free(crash->further);
    for (size_t node = 0; node < crash->log->nodes.count; node++)
        VEC_FREE(&crash->nodes[node].variants);
    VEC_EACH (combination, &crash->states)
        free(combination->each);
    VEC_FREE(&crash->states);
    VEC_FREE(&crash->risks);
    VEC_FREE(&crash->pending);
    state_builder_free(crash->builder);
    naming_free(&crash->durable);
    free(crash->nodes);
    free(crash);
}

size_t disk_crash_count(const struct disk_crash *crash)
{
    return crash->states.count + (crash->further ? crash->further->states.count : 0);
}

bool disk_crash_bounded(const struct disk_crash *crash)
{
    return crash->bounded || (crash->further && crash->further->bounded);
}

size_t disk_crash_pick(const struct disk_crash *crash, uint64_t seed)
{
    size_t lossy = (crash->states.count > 1 ? crash->states.count : disk_crash_count(crash)) - 1;
    return (lossy > 0) + rng_below(&seed, lossy);
}

const struct disk_state *disk_crash_peek(const struct disk_crash *crash, size_t number)
{
    if (number >= disk_crash_count(crash))
        die("a crash has no state %zu of %zu", number, disk_crash_count(crash));
    return number < crash->states.count
               ? state_build(crash, crash->states.items[number])
               : disk_crash_peek(crash->further, number - crash->states.count);
}
