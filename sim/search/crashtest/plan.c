#include "sim/search/crashtest/plan.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/crashtest/view.h"
#include "sim/target/real/workspace.h"

enum {
    MOST_COMBINATIONS = 200000, /* over all points: it bounds the time and memory of planning */
    BATCH_ENTRIES = 4000000,    /* in all the states that are listed at one time, roughly */
    SAMPLED_POINTS = 3,
    FEWEST_AT_A_POINT = 16,
    MOST_LOSSES_IN_SHAPE = 8,
    LONG_BURST = 1000, /* writes to one file with nothing else done to it in between */
    BURST_EDGE = 20,
    BURST_SAMPLES = 200,
};

enum tier { TIER_FINISHED, TIER_EDGE, TIER_WITHIN, TIER_COMBINED };

/* A glob matches the path within {dir}, or a folder above it, or a single name at any depth. */
static bool glob_matches(const char *glob, const char *path)
{
    static const char *const prefixes[] = {"{dir}/", "./"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(glob, prefixes[i], strlen(prefixes[i])) == 0)
            glob += strlen(prefixes[i]);
    char *trimmed = xstrdup(glob);
    if (*trimmed && trimmed[strlen(trimmed) - 1] == '/')
        trimmed[strlen(trimmed) - 1] = '\0';
    bool matches = fnmatch(trimmed, path, FNM_LEADING_DIR) == 0;
    while (!matches && !strchr(trimmed, '/') && (path = strchr(path, '/')))
        matches = fnmatch(trimmed, ++path, FNM_LEADING_DIR) == 0;
    free(trimmed);
    return matches;
}

bool plan_ignores(const void *context, const char *path)
{
    const struct crashtest_options *options = context;
    if (strcmp(path, WORKSPACE_DIR) == 0 || strcmp(path, ".") == 0)
        return false;
    if (strncmp(path, WORKSPACE_DIR "/", sizeof WORKSPACE_DIR) == 0)
        path += sizeof WORKSPACE_DIR;
    VEC_EACH (glob, &options->ignore)
        if (glob_matches(*glob, path))
            return true;
    return false;
}

uint64_t path_shape(const char *path)
{
    uint64_t shape = 0;
    while (path && *path) {
        size_t length = 0;
        bool numbered = false;
        for (; isalnum((unsigned char)path[length]); length++)
            numbered |= isdigit((unsigned char)path[length]) != 0;
        length += length == 0;
        shape = XXH3_64bits_withSeed(path, numbered ? 0 : length, shape);
        path += length;
    }
    return shape;
}

int plan_path_id(const struct plan *plan, const char *path)
{
    const size_t *id =
        path ? digest_map_find(&plan->path_index, XXH3_64bits(path, strlen(path))) : NULL;
    return id ? (int)*id : NO_PATH;
}

bool plan_run_wrote(const struct plan *plan, disk_node node)
{
    return digest_map_find(&plan->written_nodes, node);
}

static int intern_path(struct plan *plan, const char *text)
{
    int id = plan_path_id(plan, text);
    if (id != NO_PATH)
        return id;
    struct plan_path path = {xstrdup(text), NO_PATH, 0};
    char *slash = strrchr(path.text, '/');
    if (slash) {
        *slash = '\0';
        path.parent = intern_path(plan, path.text);
        path.depth = plan->paths.items[path.parent].depth + 1;
        *slash = '/';
    }
    digest_map_put(&plan->path_index, XXH3_64bits(text, strlen(text)), plan->paths.count);
    VEC_PUSH(&plan->paths, path);
    return (int)plan->paths.count - 1;
}

static int number_path(void *context, const char *path, int *depth)
{
    struct plan *plan = context;
    int id = intern_path(plan, path);
    *depth = plan->paths.items[id].depth;
    return id;
}

static uint64_t op_shape(const struct disk_log *log, size_t index)
{
    if (index >= disk_log_length(log))
        return 0;
    return rng_derive(path_shape(disk_log_op(log, index)->path), disk_log_op(log, index)->kind);
}

static bool is_write(const struct disk_log *log, size_t index)
{
    return index < disk_log_length(log) && disk_log_op(log, index)->kind == DISK_WRITE;
}

/* Fills in what the order of trying depends on. */
static void characterise(const struct plan *plan, const struct disk_state *folder,
                         struct crash_state *state)
{
    const struct disk_log *log = folder->log;
    /* On ext4, lost names are one loss: the journal ended early. */
    size_t names = folder->lost_names.count;
    uint32_t losses = plan->options->model == DISK_EXT4 && names > 1 ? 1 : names;
    state->shape = rng_derive(op_shape(log, folder->after - 1), op_shape(log, folder->after));
    if (names > 0)
        state->shape = rng_derive(state->shape, op_shape(log, folder->lost_names.items[0]));
    /* Of a great many losses, the first few tell the shape. */
    size_t damaged = 0;
    VEC_EACH (entry, &folder->entries)
        if (entry->loss.kind != DISK_LOST_NOTHING && damaged++ < MOST_LOSSES_IN_SHAPE)
            state->shape = rng_derive(state->shape, path_shape(entry->path) + entry->loss.kind);
    losses += damaged;
    state->simplest.losses = state->costliest.losses = losses;
    bool at_edge = !is_write(log, folder->after - 1) || !is_write(log, folder->after);
    state->tier = losses > 1 ? TIER_COMBINED : at_edge ? TIER_EDGE : TIER_WITHIN;
}

static void merge_origins(const struct plan *plan, struct crash_state *known,
                          const struct crash_state *again)
{
    if (again->simplest.losses < known->simplest.losses)
        known->simplest = again->simplest;
    double before = plan->points.items[known->costliest.point].acknowledged;
    double now = plan->points.items[again->costliest.point].acknowledged;
    if (now > before || (now == before && again->costliest.losses < known->costliest.losses))
        known->costliest = again->costliest;
    if (again->tier < known->tier) {
        known->tier = again->tier;
        known->shape = again->shape;
    }
}

static size_t add_state(struct plan *plan, const struct disk_state *folder, struct origin origin)
{
    struct crash_state state = {origin, origin,
                                facts_of_state(&plan->facts, folder, number_path, plan)};
    characterise(plan, folder, &state);
    uint64_t key = view_digest(plan, NULL, &state);
    const size_t *known = digest_map_find(&plan->state_index, key);
    VEC_PUSH(&plan->origins, {known ? *known : plan->states.count, state.simplest});
    plan->points.items[origin.point].origin_count++;
    if (known) {
        /* Once the order is chosen, the finished folder keeps the end of the run as its origin. */
        if (plan->states.items[*known].tier != TIER_FINISHED)
            merge_origins(plan, &plan->states.items[*known], &state);
        return *known;
    }
    facts_keep(&plan->facts);
    digest_map_put(&plan->state_index, key, plan->states.count);
    VEC_PUSH(&plan->states, state);
    return plan->states.count - 1;
}

static struct disk_crash *crash_new(const struct plan *plan, enum disk_model model, size_t after)
{
    const struct crashtest_options *options = plan->options;
    return disk_crash_new(plan->recording->log,
                          &(struct disk_crash_options){model, after, plan->limit,
                                                       options->ignore.count ? plan_ignores : NULL,
                                                       options, options->exhaustive});
}

static const struct disk_crash *crash_after(struct plan *plan, size_t after)
{
    if (!plan->cached || plan->cached_after != after) {
        disk_crash_free(plan->cached);
        plan->cached = crash_new(plan, plan->options->model, after);
        plan->cached_after = after;
    }
    return plan->cached;
}

void plan_state(struct plan *plan, struct origin origin, struct disk_state *state)
{
    disk_crash_state(crash_after(plan, plan->points.items[origin.point].after), origin.number,
                     state);
}

static void list_point(struct plan *plan, size_t index)
{
    struct crash_point *point = &plan->points.items[index];
    const struct disk_crash *crash = crash_after(plan, point->after);
    plan->bounded_points += disk_crash_bounded(crash);
    plan->unplanned_points--;
    point->first_origin = plan->origins.count;
    point->origin_count = 0;
    point->is_listed = true;
    point->intact = add_state(plan, disk_crash_peek(crash, 0), (struct origin){index});
    for (size_t number = 1; number < disk_crash_count(crash); number++)
        add_state(plan, disk_crash_peek(crash, number), (struct origin){index, number});
}

static void add_point(struct plan *plan, size_t after, double acknowledged)
{
    size_t index = plan->points.count;
    VEC_PUSH(&plan->points, {after, acknowledged, .first_origin = plan->origins.count});
    if (index % plan->batches == 0) {
        list_point(plan, index);
        return;
    }
    /* State 0 is the same in every model, and a kill has the fewest others. */
    struct disk_crash *crash = crash_new(plan, DISK_KILL, after);
    plan->points.items[index].intact =
        add_state(plan, disk_crash_peek(crash, 0), (struct origin){index});
    disk_crash_free(crash);
}

/* Judges the work of listing by a few points, spread over the run. */
static size_t count_batches(struct plan *plan)
{
    size_t first = plan->recording->first_op, length = disk_log_length(plan->recording->log);
    if (plan->options->model == DISK_KILL)
        return 1;
    size_t entries = 0;
    for (size_t i = 1; i <= SAMPLED_POINTS; i++) {
        const struct disk_crash *crash =
            crash_after(plan, first + (length - first) * i / (SAMPLED_POINTS + 1));
        entries += disk_crash_count(crash) * disk_crash_peek(crash, 0)->entries.count;
    }
    entries = entries / SAMPLED_POINTS * plan->point_count;
    return 1 + MIN(entries / BATCH_ENTRIES, plan->point_count - 1);
}

/* For each write, its place in its burst, counted from the start or with `backwards` the end. */
static uint32_t *places_in_bursts(const struct disk_log *log, bool backwards)
{
    size_t length = disk_log_length(log);
    uint32_t *places = xcalloc(length + 1, sizeof *places);
    struct digest_map so_far = {0};
    for (size_t n = 0; n < length; n++) {
        size_t i = backwards ? length - 1 - n : n;
        disk_node node = disk_log_op(log, i)->node;
        const size_t *count = digest_map_find(&so_far, node);
        places[i] = count ? *count : 0;
        digest_map_put(&so_far, node, is_write(log, i) ? places[i] + 1 : 0);
    }
    digest_map_free(&so_far);
    return places;
}

/* A crash before a write to an ignored file is no worse than one after it, so it is left out. */
static bool *choose_points(struct plan *plan, const double *acknowledged, size_t *count)
{
    const struct disk_log *log = plan->recording->log;
    size_t length = disk_log_length(log), first = plan->recording->first_op;
    uint32_t *from_start = places_in_bursts(log, false), *to_end = places_in_bursts(log, true);
    bool *chosen = xcalloc(length + 1, sizeof *chosen);
    for (size_t i = first; i <= length; i++) {
        const char *path = is_write(log, i) ? disk_log_op(log, i)->path : NULL;
        if (i > first && path && plan_ignores(plan->options, path))
            continue;
        uint32_t burst = from_start[i] + to_end[i] + 1;
        chosen[i] = i == first || !is_write(log, i) || plan->options->exhaustive ||
                    burst <= LONG_BURST || from_start[i] < BURST_EDGE || to_end[i] < BURST_EDGE ||
                    from_start[i] % (burst / BURST_SAMPLES) == 0 || !is_write(log, i - 1) ||
                    acknowledged[i] != acknowledged[i - 1];
        *count += chosen[i];
        plan->skipped_points += !chosen[i];
    }
    free(from_start);
    free(to_end);
    return chosen;
}

struct ranked {
    size_t state, tier, round, distance;
};

static int by_rank(const void *one, const void *other)
{
    const struct ranked *a = one, *b = other;
    const size_t keys[][2] = {
        {a->tier, b->tier}, {a->round, b->round}, {a->distance, b->distance}, {a->state, b->state}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

/*
 * Each shape gets a turn before any gets a second. The middle of the run comes first: the first
 * save has no earlier one to destroy, and after the last there is no training left to go wrong.
 */
static void choose_order(struct plan *plan)
{
    VEC(struct ranked) ranks = {0};
    size_t middle = plan->points.count / 2;
    for (size_t unordered = plan->order.count; unordered < plan->states.count; unordered++) {
        const struct crash_state *state = &plan->states.items[unordered];
        size_t point = state->simplest.point;
        *VEC_ADD(&ranks) = (struct ranked){unordered, state->tier, 0,
                                           point > middle ? point - middle : middle - point};
    }
    VEC_SORT(&ranks, by_rank);
    struct digest_map turns = {0};
    VEC_EACH (rank, &ranks) {
        uint64_t shape = plan->states.items[rank->state].shape;
        const size_t *turn = digest_map_find(&turns, shape);
        rank->round = turn ? *turn : 0;
        digest_map_put(&turns, shape, rank->round + 1);
    }
    VEC_SORT(&ranks, by_rank);
    VEC_EACH (rank, &ranks)
        VEC_PUSH(&plan->order, rank->state);
    digest_map_free(&turns);
    VEC_FREE(&ranks);
}

int plan_build(struct plan *plan, const struct crashtest_options *options,
               const struct recording *recording, const double *acknowledged,
               struct planning_budget budget, struct error *error)
{
    *plan = (struct plan){.options = options, .recording = recording};
    size_t length = disk_log_length(recording->log), count = 0;
    for (size_t i = recording->first_op; i < length; i++)
        if (is_write(recording->log, i) || disk_log_op(recording->log, i)->kind == DISK_TRUNCATE)
            digest_map_put(&plan->written_nodes, disk_log_op(recording->log, i)->node, 0);
    bool *chosen = choose_points(plan, acknowledged, &count);
    plan->limit = MOST_COMBINATIONS / (count + 1);
    if (plan->limit > DISK_DEFAULT_LIMIT || options->exhaustive)
        plan->limit = DISK_DEFAULT_LIMIT;
    if (plan->limit < FEWEST_AT_A_POINT)
        plan->limit = FEWEST_AT_A_POINT;

    plan->point_count = plan->unplanned_points = count;
    plan->batches = count_batches(plan);
    plan->batches_listed = 1;
    size_t passed = 0;
    for (size_t after = 0; after <= length && !interrupted(); after++) {
        if (!chosen[after])
            continue;
        /* The first and the last point stand for the uninterrupted run, so both are needed. */
        if (passed == 0 || after == length || planning_budget_allows(budget, passed, count)) {
            progress_show("listing crash states: %zu of %zu points", passed, count);
            add_point(plan, after, acknowledged[after]);
        }
        passed++;
    }
    free(chosen);
    if (interrupted())
        return fail(error, "interrupted");
    plan->finished = plan->points.items[plan->points.count - 1].intact;
    struct crash_state *finished = &plan->states.items[plan->finished];
    finished->simplest = finished->costliest = (struct origin){plan->points.count - 1};
    finished->tier = TIER_FINISHED;
    choose_order(plan);
    return 0;
}

bool plan_extend(struct plan *plan, int64_t deadline_ns)
{
    if (plan->batches_listed == plan->batches || monotonic_ns() >= deadline_ns || interrupted())
        return false;
    for (size_t index = plan->batches_listed++;
         index < plan->points.count && monotonic_ns() < deadline_ns && !interrupted();
         index += plan->batches) {
        progress_show("listing crash states: %zu of %zu points",
                      plan->point_count - plan->unplanned_points, plan->point_count);
        list_point(plan, index);
    }
    choose_order(plan);
    return true;
}

void plan_free(struct plan *plan)
{
    VEC_EACH (path, &plan->paths)
        free(path->text);
    VEC_FREE(&plan->paths);
    fact_store_free(&plan->facts);
    digest_map_free(&plan->state_index);
    VEC_FREE(&plan->points);
    VEC_FREE(&plan->states);
    VEC_FREE(&plan->origins);
    VEC_FREE(&plan->order);
    digest_map_free(&plan->path_index);
    digest_map_free(&plan->written_nodes);
    disk_crash_free(plan->cached);
}
