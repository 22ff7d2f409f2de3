#include "sim/search/explore/sweep.h"

#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/rng.h"
#include "sim/base/digest_map.h"
#include "sim/search/explore/crash_states.h"

struct planner {
    struct sweep *sweep;
    const struct run *run;
    struct sweep_scope scope;
    struct error *error;
};

static void add(struct sweep *sweep, const struct fault_type *type, size_t place, int variant)
{
    struct injection injection = {(uint32_t)place, (int16_t)variant, (uint8_t)(type - fault_types)};
    const struct injection *last =
        sweep->injections.count ? &sweep->injections.items[sweep->injections.count - 1] : NULL;
    if (type->search.sweep == SWEEP_STATES && sweep->singles == 0 && last &&
        last->type == injection.type && last->place == place)
        sweep->batches.items[sweep->batches.count - 1].count++;
    else
        VEC_PUSH(&sweep->batches, {(uint32_t)sweep->injections.count, 1});
    VEC_PUSH(&sweep->injections, injection);
}

static void add_torn(struct sweep *sweep, const struct fault_type *type, size_t place, int variant)
{
    const struct injection_point *at = &sweep->points.all.items[place];
    if (at->offset == 0 || at->op != FILE_OP_WRITE || at->bytes < 2)
        return;
    add(sweep, type, place, variant);
    sweep->injections.items[sweep->injections.count - 1].torn = true;
}

static bool in_scope(const struct planner *planner, const struct injection_point *at)
{
    return at->record >= planner->scope.first && at->record < planner->scope.end;
}

static bool is_notable(const struct planner *planner, const struct injection_point *at)
{
    const struct cluster *cluster = &run_job(planner->run, at->launch)->cluster;
    if (role_kind(cluster, at->role) == CKPTSIM_EVALUATOR)
        return false;
    return at->offset == 0 ? !point_is_training(at->point)
                           : op_changes_storage(at->op) || at->op == FILE_OP_READ;
}

static bool is_wanted(const struct planner *planner, const struct injection_point *at)
{
    return in_scope(planner, at) && (!planner->scope.thin || is_notable(planner, at));
}

static void plan_victims(const struct planner *planner, const struct fault_type *type)
{
    struct sweep *sweep = planner->sweep;
    bool changed = false;
    for (size_t i = 0; i < sweep->points.all.count; i++) {
        const struct injection_point *at = &sweep->points.all.items[i];
        changed |= at->new_storage;
        if (!is_wanted(planner, at))
            continue;
        if (!planner->scope.thin || changed)
            add(sweep, type, i, ALL_ROLES);
        changed = false;
        add_torn(sweep, type, i, ALL_ROLES);
        add_torn(sweep, type, i, at->role);
        for (int role = 0; role < cluster_roles(&run_job(planner->run, at->launch)->cluster);
             role++)
            if (!planner->scope.thin || role == at->role)
                add(sweep, type, i, role);
    }
}

static void plan_calls(const struct planner *planner, const struct fault_type *type)
{
    struct sweep *sweep = planner->sweep;
    for (size_t i = 0; i < sweep->points.all.count; i++) {
        const struct injection_point *at = &sweep->points.all.items[i];
        if (at->offset == 0 || !(type->search.ops >> at->op & 1) || !is_wanted(planner, at))
            continue;
        add(sweep, type, i, at->role);
        add_torn(sweep, type, i, at->role);
    }
}

static struct node *make_fault(const struct sweep *sweep, struct injection injection)
{
    const struct fault_type *type = &fault_types[injection.type];
    if (type->search.sweep == SWEEP_FILES)
        return script_value("%s", sweep->damages.items[injection.place]);
    const struct injection_point *at = &sweep->points.all.items[injection.place];
    struct role_name victim = {"all"};
    if (type->search.sweep != SWEEP_STATES && injection.variant != ALL_ROLES)
        victim = role_name(&sweep->clusters.items[at->launch], injection.variant);
    struct node *fault = script_value(
        "{%s: %s}", type->name,
        type->search.sweep == SWEEP_STATES ? disk_model_name(sweep->fault_set.disk) : victim.text);
    injection_point_assign(at, fault);
    if (type->search.sweep == SWEEP_STATES)
        node_put(fault, "state", node_text("%d", injection.variant));
    if (type->search.sweep == SWEEP_STATES && sweep->fault_set.combinations != DISK_DEFAULT_LIMIT)
        node_put(fault, "combinations", node_text("%" PRId64, sweep->fault_set.combinations));
    if (injection.torn)
        node_put(fault, "after_bytes", node_text("%" PRId64, at->bytes / 2));
    return fault;
}

static void collect_states(void *context, const struct disk_crash *crash)
{
    state_list_fill(context, crash);
}

/* The slow way, for a moment that crash_states_survey has to leave out: the power really fails. */
static int list_states(const struct planner *planner, struct injection injection,
                       struct state_list *states)
{
    int launch = planner->sweep->points.all.items[injection.place].launch;
    AUTO_NODE struct node *script = node_copy(planner->sweep->script);
    struct node *fault = make_fault(planner->sweep, injection);
    script_append(script_launch(script, launch), "faults", fault);
    struct address address = {launch, "faults",
                              node_index(node_get(script_launch(script, launch), "faults"), fault)};
    script_keep_launches(script, launch + 1);
    AUTO(attempt_free) struct attempt attempt;
    int status =
        attempt_run(script, &(struct target_options){.on_crash = collect_states, .context = states},
                    &attempt, planner->error);
    if (status == 0 && !attempt_fired(&attempt, address))
        states->digests.count = 0;
    return status;
}

/* A state repeats an earlier one if it has the same files and the same saves were acknowledged. */
static void add_new_states(struct sweep *sweep, const struct fault_type *type, size_t place,
                           const struct state_list *states, uint64_t acknowledged,
                           struct digest_map *seen)
{
    uint64_t history = rng_derive(sweep->points.all.items[place].launch, acknowledged);
    sweep->bounded |= states->bounded;
    for (size_t state = 0; state < states->digests.count; state++) {
        uint64_t key = rng_derive(history, states->digests.items[state]);
        if (!digest_map_find(seen, key))
            add(sweep, type, place, (int)state);
        digest_map_put(seen, key, 0);
    }
}

static int plan_states(const struct planner *planner, const struct fault_type *type)
{
    struct sweep *sweep = planner->sweep;
    size_t count = sweep->points.all.count;
    AUTO(digest_map_free) struct digest_map seen = {0};
    AUTO_FREE struct state_list *lists = xcalloc(count, sizeof *lists);
    for (size_t i = 0; i < count; i++)
        lists[i].wanted = sweep->points.all.items[i].new_storage &&
                          in_scope(planner, &sweep->points.all.items[i]);
    int status = crash_states_survey(sweep, lists, planner->error);
    uint64_t acknowledged = 0;
    for (size_t i = 0, record = 0; i < count; i++) {
        for (; record < sweep->points.all.items[i].record; record++)
            acknowledged += planner->run->records.items[record]->kind == EVENT_RETURNED ||
                            planner->run->records.items[record]->kind == EVENT_SAVED;
        if (status == 0 && lists[i].wanted && planning_budget_allows(sweep->budget, i, count))
            status = list_states(planner,
                                 (struct injection){(uint32_t)i, 0, (uint8_t)(type - fault_types)},
                                 &lists[i]);
        else
            sweep->unplanned += lists[i].wanted;
        add_new_states(sweep, type, i, &lists[i], acknowledged, &seen);
        VEC_FREE(&lists[i].digests);
    }
    return status;
}

/* Returns the size of the smallest file with tensors that the run's last save wrote, or 0. */
static int64_t smallest_shard(const struct run *run, int64_t *shards)
{
    const struct record *save = NULL;
    int64_t written[MAX_ROLES] = {0};
    int64_t smallest = 0;
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        if (record->second_job)
            continue;
        if (record->kind == EVENT_SAVING && (!save || record->step != save->step)) {
            save = record;
            smallest = 0;
            *shards = run_job(run, record->launch)->cluster.ps;
        } else if (record->kind == RECORD_FILE) {
            written[record->role] = record->op == FILE_OP_CREATE ? 0
                                    : record->op == FILE_OP_WRITE
                                        ? written[record->role] + record->bytes
                                        : written[record->role];
        } else if (record->kind == EVENT_WROTE && record->part == PART_TENSORS) {
            smallest = smallest ? MIN(smallest, written[record->role]) : written[record->role];
        }
    }
    return smallest;
}

/* Any parser notices a flipped bit in the header, but only a checksum finds one in the values. */
static void add_damages(strings *damages, int64_t step, const char *target, int64_t size)
{
    static const char *const whole[] = {"remove", "stale", "truncate", "corrupt"};
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        VEC_PUSH(damages,
                 xasprintf("{damage: %s, checkpoint: %" PRId64 ", %s}", whole[i], step, target));
    VEC_PUSH(damages,
             xasprintf("{damage: truncate, checkpoint: %" PRId64 ", %s, offset: 0}", step, target));
    for (int eighths = 5; size > 0 && eighths <= 8; eighths++)
        VEC_PUSH(damages,
                 xasprintf("{damage: corrupt, checkpoint: %" PRId64 ", %s, offset: %" PRId64 "}",
                           step, target, (size - 1) * eighths / 8));
}

static void plan_files(const struct planner *planner, const struct fault_type *type)
{
    const struct run *run = planner->run;
    const struct launch_end *end = &run->launches.items[run->launches.count - 1];
    const struct layout *layout = &run_job(run, (int)run->launches.count - 1)->protocol.layout;
    if (end->checkpoints.count == 0 || planner->scope.end != SIZE_MAX)
        return;
    strings *damages = &planner->sweep->damages;
    int64_t step = end->checkpoints.items[end->checkpoints.count - 1];
    int64_t shards = 0;
    int64_t size = smallest_shard(run, &shards);
    size_t first = damages->count;
    for (int64_t shard = 0; shard < shards; shard++) {
        AUTO_FREE char *target = xasprintf("shard: %" PRId64, shard);
        add_damages(damages, step, target, size);
    }
    const char *seal = layout->manifest ?: layout->marker;
    if (seal) {
        AUTO_FREE char *quoted = node_format_line(&(struct node){NODE_TEXT, .text = (char *)seal});
        AUTO_FREE char *target = xasprintf("file: %s", quoted);
        add_damages(damages, step, target, 0);
    }
    for (size_t i = first;
         i < (planner->scope.thin ? MIN(first + 1, damages->count) : damages->count); i++)
        add(planner->sweep, type, i, 0);
}

static int plan_all(const struct planner *planner)
{
    for (const struct fault_type *type = fault_types; type->name; type++) {
        enum sweep_method method = planner->sweep->fault_set.types & fault_type_bit(type)
                                       ? type->search.sweep
                                       : SWEEP_NEVER;
        if (method == SWEEP_VICTIMS)
            plan_victims(planner, type);
        else if (method == SWEEP_CALLS)
            plan_calls(planner, type);
        else if (method == SWEEP_FILES)
            plan_files(planner, type);
        else if (method == SWEEP_STATES && plan_states(planner, type) < 0)
            return -1;
    }
    return 0;
}

int sweep_plan(const struct node *script, const struct run *run, struct fault_set fault_set,
               struct sweep_scope scope, struct planning_budget budget, struct sweep *sweep,
               struct error *error)
{
    *sweep = (struct sweep){fault_set, node_copy(script), .budget = budget};
    VEC_EACH (launch, &run->scenario->launches)
        VEC_PUSH(&sweep->clusters, launch->job.cluster);
    injection_points_list(run, &sweep->points);
    int status = plan_all(&(struct planner){sweep, run, scope, error});
    sweep->singles = sweep->batches.count;
    return status;
}

int sweep_plan_firsts(struct sweep *sweep, const struct run *run, struct error *error)
{
    return plan_all(&(struct planner){sweep, run, {0, SIZE_MAX, true}, error});
}

void sweep_free(struct sweep *sweep)
{
    node_free(sweep->script);
    VEC_FREE(&sweep->clusters);
    injection_points_free(&sweep->points);
    strings_free(&sweep->damages);
    VEC_FREE(&sweep->injections);
    VEC_FREE(&sweep->batches);
}

/* Damage gets a launch of its own, after all the others. */
static size_t launch_of(const struct sweep *sweep, struct injection injection)
{
    return fault_types[injection.type].search.sweep == SWEEP_FILES
               ? sweep->clusters.count
               : (size_t)sweep->points.all.items[injection.place].launch;
}

struct node *sweep_script(const struct sweep *sweep, size_t index)
{
    struct injection injection = sweep->injections.items[index];
    struct node *script = node_copy(sweep->script);
    size_t launch = launch_of(sweep, injection);
    script_ensure_relaunch(script, MIN(launch, sweep->clusters.count - 1));
    script_append(script_launch(script, launch), fault_types[injection.type].list,
                  make_fault(sweep, injection));
    return script;
}

struct sweep_scope sweep_recovery_scope(const struct sweep *sweep, size_t index,
                                        const struct run *run)
{
    struct injection injection = sweep->injections.items[index];
    int launch = (int)launch_of(sweep, injection);
    /* sweep_script puts a fault last in its launch's list, and damage alone in a new launch. */
    bool damage = fault_types[injection.type].search.sweep == SWEEP_FILES;
    int64_t last = (int64_t)run->scenario->launches.items[launch].faults.count - 1;
    struct sweep_scope scope = {run->records.count, run->records.count, true};
    for (size_t i = 0; i < scope.end; i++) {
        const struct record *record = run->records.items[i];
        if (record->launch == launch &&
            (damage ? record->kind == RECORD_DAMAGE
                    : record->kind == RECORD_FAULT && record->fault_index == last))
            scope.first = MIN(scope.first, i);
        /* The point itself is the first moment at which the new save counts. */
        else if (i > scope.first && record->kind == RECORD_POINT &&
                 strcmp(record->name, "save.done") == 0)
            scope.end = i + 1;
    }
    return scope;
}
