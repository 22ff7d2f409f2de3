#include "sim/engine/second_job.h"

#include "sim/engine/network.h"
#include "sim/engine/scheduler.h"

static const struct launch *plan_launch(struct supervisor *first, const struct fault *fault)
{
    struct launch *launch = arena_copy(&first->agent.arena, first->world->launch, sizeof *launch);
    launch->faults.count = 0;
    if (fault->steps >= 0)
        launch->job.train.steps = fault->steps;
    if (fault->second_job == SECOND_JOB_FRESH)
        launch->job.start = (struct start){START_FRESH, .reset_param_version = CKPTSIM_NONE};
    return launch;
}

bool second_job_run(struct supervisor *first, const struct fault *fault)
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
                 (struct record){.kind = RECORD_ENDED, .role = HARNESS, .number = end.outcome});
    agent_free(&second.agent);
    VEC_FREE(&end.memory);
    scheduler_skip_to(host, world->now);
    network_announce_change(&first->agent);
    return !first->broken;
}
