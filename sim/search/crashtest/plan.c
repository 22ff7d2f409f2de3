#include "sim/search/crashtest/plan.h"

#include <ctype.h>
#include <fnmatch.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/crashtest/view.h"
#include "sim/target/real/workspace.h"

enum {
    MOST_COMBINATIONS = 200000, /* over all points: it bounds the time and memory of planning */
    FEWEST_AT_A_POINT = 16,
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

struct state_planner {
    struct plan *plan;
    struct digest_map facts, states;
};

static uint32_t intern_fact(struct state_planner *planner, const struct disk_entry *entry)
{
    struct plan *plan = planner->plan;
    const struct fact fact = {intern_path(plan, entry->path), entry->mode, entry->size,
                              entry->digest, entry->modified_ns};
    uint64_t key = XXH3_64bits(&fact, sizeof fact);
    const size_t *known = digest_map_find(&planner->facts, key);
    if (known)
        return *known;
    digest_map_put(&planner->facts, key, plan->facts.count);
    VEC_PUSH(&plan->facts, fact);
    return plan->facts.count - 1;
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
    VEC_EACH (entry, &folder->entries)
        if (entry->loss.kind != DISK_LOST_NOTHING) {
            losses++;
            state->shape = rng_derive(state->shape, path_shape(entry->path) + entry->loss.kind);
        }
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

static size_t add_state(struct state_planner *planner, const struct disk_state *folder,
                        size_t number)
{
    struct plan *plan = planner->plan;
    const struct origin origin = {plan->points.count - 1, number};
    struct crash_state state = {origin, origin, plan->state_facts.count};
    VEC_EACH (entry, &folder->entries)
        if (!entry->ignored)
            VEC_PUSH(&plan->state_facts, intern_fact(planner, entry));
    state.fact_count = plan->state_facts.count - state.first_fact;
    characterise(plan, folder, &state);

    uint64_t key = view_digest(plan, NULL, &state);
    const size_t *known = digest_map_find(&planner->states, key);
    VEC_PUSH(&plan->origins, {known ? *known : plan->states.count, state.simplest});
    plan->points.items[origin.point].origin_count++;
    if (known) {
        plan->state_facts.count = state.first_fact;
        merge_origins(plan, &plan->states.items[*known], &state);
        return *known;
    }
    digest_map_put(&planner->states, key, plan->states.count);
    VEC_PUSH(&plan->states, state);
    return plan->states.count - 1;
}

static const struct disk_crash *crash_after(struct plan *plan, size_t after)
{
    if (!plan->cached || plan->cached_after != after) {
        disk_crash_free(plan->cached);
        const struct crashtest_options *options = plan->options;
        plan->cached =
            disk_crash_new(plan->recording->log,
                           &(struct disk_crash_options){options->model, after, plan->limit,
                                                        options->ignore.count ? plan_ignores : NULL,
                                                        options, options->exhaustive});
        plan->cached_after = after;
    }
    return plan->cached;
}

void plan_state(struct plan *plan, struct origin origin, struct disk_state *state)
{
    disk_crash_state(crash_after(plan, plan->points.items[origin.point].after), origin.number,
                     state);
}

static void add_point(struct state_planner *planner, size_t after, double acknowledged)
{
    struct plan *plan = planner->plan;
    struct crash_point *point = VEC_ADD(&plan->points);
    *point = (struct crash_point){after, acknowledged, .first_origin = plan->origins.count};
    const struct disk_crash *crash = crash_after(plan, after);
    plan->bounded_points += disk_crash_bounded(crash);
    for (size_t number = 0; number < disk_crash_count(crash); number++) {
        struct disk_state folder;
        disk_crash_state(crash, number, &folder);
        size_t state = add_state(planner, &folder, number);
        if (number == 0)
            point->intact = state;
        disk_state_free(&folder);
    }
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
    VEC_EACH (state, &plan->states) {
        size_t point = state->simplest.point;
        *VEC_ADD(&ranks) = (struct ranked){state - plan->states.items, state->tier, 0,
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

    struct state_planner planner = {plan};
    for (size_t after = 0; after <= length && !interrupted(); after++) {
        if (!chosen[after])
            continue;
        /* The first and the last point stand for the uninterrupted run, so both are needed. */
        size_t passed = plan->points.count + plan->unplanned_points;
        if (passed > 0 && after < length && !planning_budget_allows(budget, passed, count)) {
            plan->unplanned_points++;
            continue;
        }
        progress_show("listing crash states: %zu of %zu points", passed, count);
        add_point(&planner, after, acknowledged[after]);
    }
    free(chosen);
    digest_map_free(&planner.facts);
    digest_map_free(&planner.states);
    if (interrupted())
        return fail(error, "interrupted");
    plan->finished = plan->points.items[plan->points.count - 1].intact;
    struct crash_state *finished = &plan->states.items[plan->finished];
    finished->simplest = finished->costliest = (struct origin){plan->points.count - 1};
    finished->tier = TIER_FINISHED;
    choose_order(plan);
    return 0;
}

void plan_free(struct plan *plan)
{
    VEC_EACH (path, &plan->paths)
        free(path->text);
    VEC_FREE(&plan->paths);
    VEC_FREE(&plan->facts);
    VEC_FREE(&plan->state_facts);
    VEC_FREE(&plan->points);
    VEC_FREE(&plan->states);
    VEC_FREE(&plan->origins);
    VEC_FREE(&plan->order);
    digest_map_free(&plan->path_index);
    digest_map_free(&plan->written_nodes);
    disk_crash_free(plan->cached);
}
