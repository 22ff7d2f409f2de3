#include "sim/target/simulated/world.h"

#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/target/simulated/faults.h"

static void foresee_faults(struct world *world)
{
    for (size_t i = world->launch_index; i < world->scenario->launches.count; i++) {
        VEC_EACH (fault, &world->scenario->launches.items[i].faults) {
            world->power_may_fail |= fault->type->cuts_power;
            world->names_may_lag |= fault->type->hidden_until != NULL;
        }
    }
}

struct world *world_create(const struct run *run, const struct target_options *options, int index,
                           const struct launch *launch, struct world_clock clock)
{
    int tasks = task_count(&launch->job) + 1;
    int roles = cluster_roles(&launch->job.cluster);
    struct arena arena = {run->segment};
    struct world *world = arena_allocate(&arena, sizeof *world);
    *world = (struct world){
        .segment = run->segment,
        .run = run,
        .scenario = run->scenario,
        .launch = launch,
        .launch_index = index,
        .options = *options,
        .io = launch->io,
        .folder = run->folder,
        .supervisor_pid = getpid(),

        .first = world,
        .origin = clock.origin,
        .now = clock.now,
        .rng = rng_derive(options->seed, index),
        .turn = tasks - 1,
        .wake_at = arena_allocate(&arena, tasks * sizeof *world->wake_at),
        .supervisor = tasks - 1,
        .roles = arena_allocate(&arena, roles * sizeof *world->roles),
        .faults = arena_allocate(&arena, launch->faults.count * sizeof *world->faults),
    };
    world->tasks = arena_allocate(&arena, tasks * sizeof *world->tasks);
    for (int task = 0; task < tasks; task++)
        world->wake_at[task] = NEVER;
    for (int role = 0; role < roles; role++)
        world->roles[role].heap = -1;
    foresee_faults(world);
    return world;
}

char *world_storage_root(const struct world *world, int role)
{
    return world->launch->storage == STORAGE_SHARED
               ? xstrdup(world->folder)
               : xasprintf("%s/%s", world->folder, world->launch->hosts.items[role]);
}
