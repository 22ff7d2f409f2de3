/* Another job over the same storage, from its start to its end. */
#include "sim/faults/descriptor.h"

struct second_job_settings {
    enum { STARTS_THE_SAME, STARTS_FRESH } start;
    int64_t steps;
};
#define SETTINGS_TYPE struct second_job_settings

static const struct key second_job_keys[] = {
    {"second_job", &key_choice, OWN(start), NULL,
     "another job runs in the same folder: a copy of this launch, or one that starts fresh",
     CHOICES("same", "fresh")},
    {"steps", &key_integer, OWN(steps), "null", "the step that it ends at; train.steps by default",
     0, MAX_STEPS, .nullable = true},
    MOMENT_KEYS,
    {0},
};

static bool fire(struct live_launch *live, const struct fault *fault)
{
    struct launch second = *live->spec;
    second.faults.count = 0;
    if (SETTINGS(fault)->steps >= 0)
        second.job.train.steps = SETTINGS(fault)->steps;
    if (SETTINGS(fault)->start == STARTS_FRESH)
        second.job.start = (struct start){START_FRESH, .reset_param_version = CKPTSIM_NONE};
    return live->target->run_second_job(live, &second, (int)(fault - live->spec->faults.items) + 1);
}

FAULT_TYPE(second_job) = {
    {"a second job", second_job_keys},
    "the first job had finished",
    .needs = TARGET_SECOND_JOB,
    .search = {7, FAMILY_SURROUNDINGS, 1, "{second_job: <same|fresh>, $moment}"},
    .action = fire,
};
