#include "sim/faults/kit.h"

static const struct key end_of_input_keys[] = {
    WHOLE_JOB_KEY("end_of_input", "the data runs out, so the job ends before train.steps"),
    MOMENT_KEYS,
    {0},
};

static bool fire(struct supervisor *supervisor, const struct fault *fault)
{
    (void)fault;
    supervisor->end->input_ended = true;
    supervisor_tell_chief(supervisor, MESSAGE_END_OF_INPUT);
    return true;
}

static char *find_no_effect(const struct supervisor *supervisor, const struct fault *fault)
{
    (void)fault;
    const struct world *world = supervisor->world;
    bool trained_to_the_end = false;
    VEC_EACH (each, &supervisor->run->records)
        if ((*each)->kind == EVENT_TRAINED && (*each)->launch == world->launch_index &&
            !(*each)->second_job)
            trained_to_the_end = (*each)->step >= world->launch->job.train.steps;
    return trained_to_the_end ? xstrdup("the job had read all its input") : NULL;
}

static const struct fault_type end_of_input = {
    {"an early end of input", end_of_input_keys},
    .deed = fire,
    .find_no_effect = find_no_effect,
};
REGISTER_FAULT(end_of_input)
