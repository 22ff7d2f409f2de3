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

static void add_variant(const struct disk_crash *crash, struct node_outcomes *possible,
                        struct disk_loss loss)
{
    disk_node node = possible->id;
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
    VEC_EACH (other, &possible->variants)
        if (other->digest == variant.digest)
            return;
    VEC_PUSH(&possible->variants, variant);
}

static void add_data_risk(struct disk_crash *crash, struct node_outcomes *possible)
{
    loss_list losses = {0};
    content_losses(crash->log, possible->id, &crash->options, &losses);
    VEC_EACH (loss, &losses)
        add_variant(crash, possible, *loss);
    VEC_FREE(&losses);
    if (possible->variants.count > 1) {
        possible->risk = (int)crash->risks.count;
        VEC_PUSH(&crash->risks, possible->variants.count);
    }
}

static void reach(struct disk_crash *crash, int node, const char *path, bool ignored);

static void reach_name(struct disk_crash *crash, size_t name, int node, const char *folder,
                       bool ignored)
{
    if (node == NOT_HELD)
        return;
    char *path = path_join(folder, crash->log->names.slots.items[crash->slots.items[name]].name);
    reach(crash, node, path, ignored || crash_ignores(crash, path));
    free(path);
}

/* The order of these visits is the order of the risks, and so decides the numbers of the states. */
static void reach(struct disk_crash *crash, int node, const char *path, bool ignored)
{
    struct node_outcomes *possible = &crash->nodes.items[node];
    if (possible->variants.count == 0)
        add_variant(crash, possible, (struct disk_loss){0});
    else if (possible->matters || ignored)
        return;
    possible->matters = !ignored;
    if (!disk_is_folder(crash->log, possible->id)) {
        if (!ignored)
            add_data_risk(crash, possible);
        return;
    }
    for (size_t name = possible->first_name; name < possible->end_name; name++)
        reach_name(crash, name, crash->durable.nodes.items[name], path, ignored);
    VEC_EACH (pending, &crash->pending)
        for (int i = 0; i < pending->half_count; i++)
            if (pending->halves[i].folder == node)
                reach_name(crash, pending->halves[i].name, pending->halves[i].node, path, ignored);
}

static bool name_matters(const struct disk_crash *crash, const struct pending_name *pending)
{
    const struct disk_op *op = disk_log_op(crash->log, pending->op);
    if (crash_ignores(crash, op->path) && (!op->new_path || crash_ignores(crash, op->new_path)))
        return false;
    for (int i = 0; i < pending->half_count; i++)
        if (pending->halves[i].folder != NOT_HELD &&
            crash->nodes.items[pending->halves[i].folder].matters)
            return true;
    return false;
}

/* Under posix each name is a risk. Under ext4 they share one: outcome n keeps the first n - 1. */
static void add_name_risks(struct disk_crash *crash)
{
    bool first = true;
    VEC_EACH (pending, &crash->pending) {
        if (!name_matters(crash, pending))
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
    combination.digest = state_digest(crash, combination);
    if (digest_map_find(seen, combination.digest))
        return;
    digest_map_put(seen, combination.digest, 0);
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
    *crash = (struct disk_crash){log, *options, periodic_commits};
    crash_gather_names(crash);
    crash->builder = state_builder_new(crash);
    reach(crash, 0, ".", false);
    add_name_risks(crash);
    enumerate(crash, seen);
    return crash;
}

/* Changes of names are committed, and become durable, in their order. So the last one tells. */
static bool periodic_commits_matter(const struct disk_log *log, size_t after)
{
    for (size_t i = log->name_changes.count; i-- > 0;) {
        const struct disk_record *record = &log->records.items[log->name_changes.items[i]];
        if (record->committed_by < after)
            return record->durable_by >= after;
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
    VEC_EACH (node, &crash->nodes)
        VEC_FREE(&node->variants);
    VEC_EACH (combination, &crash->states)
        free(combination->each);
    VEC_FREE(&crash->states);
    VEC_FREE(&crash->risks);
    VEC_FREE(&crash->pending);
    state_builder_free(crash->builder);
    VEC_FREE(&crash->durable.nodes);
    VEC_FREE(&crash->durable.dates);
    VEC_FREE(&crash->slots);
    VEC_FREE(&crash->nodes);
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

/* Also gives the crash that has it, which may be the further one. */
static struct combination find_state(const struct disk_crash **crash, size_t number)
{
    if (number >= disk_crash_count(*crash))
        die("a crash has no state %zu of %zu", number, disk_crash_count(*crash));
    if (number >= (*crash)->states.count) {
        number -= (*crash)->states.count;
        *crash = (*crash)->further;
    }
    return (*crash)->states.items[number];
}

uint64_t disk_crash_digest(const struct disk_crash *crash, size_t number)
{
    return find_state(&crash, number).digest;
}

const struct disk_state *disk_crash_peek(const struct disk_crash *crash, size_t number)
{
    struct combination combination = find_state(&crash, number);
    return state_build(crash, combination);
}
