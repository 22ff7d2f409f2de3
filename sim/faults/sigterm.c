#include "sim/faults/descriptor.h"

struct sigterm_settings {
    int64_t grace;
};
#define SETTINGS_TYPE struct sigterm_settings

static const struct key sigterm_keys[] = {
    VICTIM_KEY("sigterm", "SIGTERM, and SIGKILL after a grace period; one role only with job"),
    {"grace", &key_duration, OWN(grace), "30s", "between the two", 0, MAX_DURATION},
    MOMENT_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    const struct fault *fault = target;
    if (fault->role != ALL_ROLES && !binds_real_job(binder))
        return reject(binder, node_near(node, "sigterm"),
                      "the simulated job takes SIGTERM only as a whole; write sigterm: all");
    return 0;
}

static bool fire(struct live_launch *live, const struct fault *fault)
{
    return live->target->terminate(live, fault->role, SETTINGS(fault)->grace);
}

static char *find_no_effect(const struct live_launch *live, const struct fault *fault)
{
    return fault->role == ALL_ROLES && live->end->outcome == OUTCOME_COMPLETED
               ? xstrdup("the job completed all the same")
               : NULL;
}

FAULT_TYPE(sigterm) = {
    {"a SIGTERM", sigterm_keys, finish},
    "its victim was not running at that moment",
    .search = {5, FAMILY_STOP, 2, "{sigterm: all, grace: $time, $moment}"},
    .action = fire,
    .find_no_effect = find_no_effect,
};
