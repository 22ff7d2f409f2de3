/*
 * Another job over the same storage, from its start to its end. In lockstep the first stands still
 * meanwhile; in free mode it runs on, though nobody attends to its exits and faults.
 */
#include "sim/faults/kit.h"
#include "sim/target/simulated/network.h"

struct settings {
    enum { STARTS_THE_SAME, STARTS_FRESH } start;
    int64_t steps;
};

static const struct key second_job_keys[] = {
    {"second_job", &key_choice, OWN(start), NULL,
     "another job runs in the same folder: a copy of this launch, or one that starts fresh",
     CHOICES("same", "fresh")},
    {"steps", &key_integer, OWN(steps), "null", "the step that it ends at; train.steps by default",
     0, MAX_STEPS, .nullable = true},
    MOMENT_KEYS,
    {0},
};

static const struct launch *plan_launch(struct supervisor *first, const struct fault *fault)
{
    struct launch *launch = arena_copy(&first->agent.arena, first->world->launch, sizeof *launch);
    launch->faults.count = 0;
    if (SETTINGS(fault)->steps >= 0)
        launch->job.train.steps = SETTINGS(fault)->steps;
    if (SETTINGS(fault)->start == STARTS_FRESH)
        launch->job.start = (struct start){START_FRESH, .reset_param_version = CKPTSIM_NONE};
    return launch;
}

static bool fire(struct supervisor *first, const struct fault *fault)
{
    struct world *host = first->world;
    if (atomic_load(&host->roles[cluster_chief(&host->launch->job.cluster)].exited))
        return false;
    struct world *world =
        world_create(first->run, &host->options, host->launch_index, plan_launch(first, fault),
                     (struct world_clock){host->origin, host->now});
    world->first = host;
    world->second_job = (int)(fault - host->launch->faults.items) + 1;
    world->io = host->io;
    struct launch_end end = {0};
    struct supervisor second = {world, agent_create(world, world->supervisor, HARNESS), first->run,
                                &end, .error = first->error};
    first->broken = supervisor_run(&second) < 0;
    agent_record(&second.agent,
                 (struct record){.kind = RECORD_ENDED, .role = HARNESS, .outcome = end.outcome});
    agent_free(&second.agent);
    VEC_FREE(&end.memory);
    scheduler_skip_to(host, world->now);
    network_announce_change(&first->agent);
    return !first->broken;
}

static const struct fault_type second_job = {
    {"a second job", second_job_keys},
    "the first job had finished",
    .deed = fire,
};
REGISTER_FAULT(second_job)
