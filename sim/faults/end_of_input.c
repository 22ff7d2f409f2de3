#include "sim/faults/descriptor.h"

static const struct key end_of_input_keys[] = {
    WHOLE_JOB_KEY("end_of_input", "the data runs out, so the job ends before train.steps"),
    MOMENT_KEYS,
    {0},
};

static bool fire(struct live_launch *live, const struct fault *fault)
{
    (void)fault;
    live->end->input_ended = true;
    live->target->end_input(live);
    return true;
}

static char *find_no_effect(const struct live_launch *live, const struct fault *fault)
{
    (void)fault;
    bool trained_to_the_end = false;
    VEC_EACH (each, &live->run->records)
        if ((*each)->kind == EVENT_TRAINED && (*each)->launch == live->index &&
            !(*each)->second_job)
            trained_to_the_end = (*each)->step >= live->spec->job.train.steps;
    return trained_to_the_end ? xstrdup("the job had read all its input") : NULL;
}

FAULT_TYPE(end_of_input) = {
    {"an early end of input", end_of_input_keys},
    .needs = TARGET_END_OF_INPUT,
    .search = {6, FAMILY_SURROUNDINGS, 1, "{end_of_input: all, $moment}"},
    .action = fire,
    .find_no_effect = find_no_effect,
};
