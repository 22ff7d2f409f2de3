#include "sim/faults/descriptor.h"

struct sigterm_settings {
    int64_t grace;
};
#define SETTINGS_TYPE struct sigterm_settings

static const struct key sigterm_keys[] = {
    WHOLE_JOB_KEY("sigterm", "SIGTERM to the job, and SIGKILL after a grace period"),
    {"grace", &key_duration, OWN(grace), "30s", "between the two", 0, MAX_DURATION},
    MOMENT_KEYS,
    {0},
};

static bool fire(struct live_launch *live, const struct fault *fault)
{
    live->target->terminate(live, SETTINGS(fault)->grace);
    return true;
}

static char *find_no_effect(const struct live_launch *live, const struct fault *fault)
{
    (void)fault;
    return live->end->outcome == OUTCOME_COMPLETED ? xstrdup("the job completed all the same")
                                                   : NULL;
}

FAULT_TYPE(sigterm) = {
    {"a SIGTERM", sigterm_keys},
    .search = {5, FAMILY_STOP, 2, "{sigterm: all, grace: $time, $moment}"},
    .action = fire,
    .find_no_effect = find_no_effect,
};
