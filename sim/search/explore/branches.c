#include "sim/search/explore/branches.h"

#include <sys/param.h>

#include "sim/scenario/keys.h"

/* A snapshot takes tens of times the state, so beyond this it costs about what it saves. */
#define LARGEST_STATE_TO_SNAPSHOT (1 << 20)

/* What the injections in one launch share, if their faults need the same of the target. */
struct trunk {
    int launch;
    unsigned needs;
    scenarios bound;
    uint64_t *launch_keys;
    size_t own_texts;             /* the scenario's further texts belong to the latest fault */
    struct shared_prefix *prefix; /* NULL if the job is too large */
};

/* Returns NULL for damage, which has no moment. */
static const struct injection_point *point_of(const struct sweep *sweep,
                                              const struct injection *injection)
{
    return fault_types[injection->type].search.sweep == SWEEP_FILES
               ? NULL
               : &sweep->points.all.items[injection->place];
}

static bool belongs_to(const struct trunk *trunk, const struct sweep *sweep,
                       const struct injection *injection)
{
    const struct injection_point *at = point_of(sweep, injection);
    return at && at->launch == trunk->launch && fault_types[injection->type].needs == trunk->needs;
}

static struct fault_spread spread_of(const struct trunk *trunk, const struct sweep *sweep)
{
    size_t earlier = 0;
    while (sweep->points.all.items[earlier].launch < trunk->launch)
        earlier++;
    struct fault_spread spread = {trunk->launch, SIZE_MAX};
    VEC_EACH (injection, &sweep->injections) {
        if (!belongs_to(trunk, sweep, injection))
            continue;
        spread.first = MIN(spread.first, injection->place - earlier);
        spread.last = MAX(spread.last, injection->place - earlier);
        spread.runs++;
    }
    return spread;
}

static struct trunk *find_or_add_trunk(struct branches *branches, const struct injection *injection,
                                       const struct node *script, struct error *error)
{
    VEC_EACH (trunk, &branches->trunks)
        if (belongs_to(*trunk, branches->sweep, injection))
            return *trunk;
    struct trunk trunk = {point_of(branches->sweep, injection)->launch,
                          fault_types[injection->type].needs};
    if (script_bind(script, &trunk.bound, error) < 0)
        return NULL;
    const struct scenario *scenario = trunk.bound.items;
    trunk.launch_keys = script_launch_keys(script);
    trunk.own_texts = scenario->texts.count;
    if (attempt_largest_state(scenario) <= LARGEST_STATE_TO_SNAPSHOT)
        trunk.prefix =
            shared_prefix_create(branches->sandbox, scenario,
                                 &(struct target_options){.seed = scenario->seed,
                                                          .launch_cache = branches->launch_cache,
                                                          .launch_keys = trunk.launch_keys},
                                 spread_of(&trunk, branches->sweep), &branches->snapshot_bytes);
    struct trunk *added = xmemdup(&trunk, sizeof trunk);
    VEC_PUSH(&branches->trunks, added);
    return added;
}

static int replace_fault(struct trunk *trunk, const struct node *script, struct error *error)
{
    struct scenario *scenario = trunk->bound.items;
    struct launch *launch = &scenario->launches.items[trunk->launch];
    while (scenario->texts.count > trunk->own_texts)
        free(scenario->texts.items[--scenario->texts.count]);
    size_t last = launch->faults.count - 1;
    launch->faults.items[last] = (struct fault){0};
    return bind_section(&(struct binder){scenario, launch, error}, &fault_section,
                        script_entry(script, (struct address){trunk->launch, "faults", last}),
                        &launch->faults.items[last]);
}

int branches_run(struct branches *branches, size_t injection, const struct node *script,
                 struct attempt *attempt, struct error *error)
{
    const struct injection *injected = &branches->sweep->injections.items[injection];
    *attempt = (struct attempt){.borrows_run = true};
    struct trunk *trunk = NULL;
    if (point_of(branches->sweep, injected) &&
        !(trunk = find_or_add_trunk(branches, injected, script, error)))
        return STATUS_REFUSED;
    if (!trunk || !trunk->prefix)
        return attempt_run(script, &(struct target_options){.launch_cache = branches->launch_cache},
                           attempt, error);
    if (replace_fault(trunk, script, error) < 0)
        return STATUS_REFUSED;
    if (shared_prefix_run(trunk->prefix, &attempt->run, error) < 0)
        return STATUS_FAILED;
    attempt_judge(attempt);
    return 0;
}

void branches_free(struct branches *branches)
{
    VEC_EACH (each, &branches->trunks) {
        struct trunk *trunk = *each;
        shared_prefix_free(trunk->prefix);
        scenarios_free(&trunk->bound);
        free(trunk->launch_keys);
        free(trunk);
    }
    VEC_FREE(&branches->trunks);
}
