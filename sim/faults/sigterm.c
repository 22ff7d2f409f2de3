#include <sys/param.h>

#include "sim/faults/kit.h"

struct settings {
    int64_t grace;
};

static const struct key sigterm_keys[] = {
    WHOLE_JOB_KEY("sigterm", "SIGTERM to the job, and SIGKILL after a grace period"),
    {"grace", &key_duration, OWN(grace), "30s", "between the two", 0, MAX_DURATION},
    MOMENT_KEYS,
    {0},
};

static bool fire(struct supervisor *supervisor, const struct fault *fault)
{
    supervisor->kill_at =
        MIN(supervisor->kill_at, scheduler_now(supervisor->world) + SETTINGS(fault)->grace);
    supervisor_tell_chief(supervisor, MESSAGE_TERMINATE);
    return true;
}

static char *find_no_effect(const struct supervisor *supervisor, const struct fault *fault)
{
    (void)fault;
    return supervisor->end->outcome == OUTCOME_COMPLETED ? xstrdup("the job completed all the same")
                                                         : NULL;
}

static const struct fault_type sigterm = {
    {"a SIGTERM", sigterm_keys},
    .deed = fire,
    .find_no_effect = find_no_effect,
};
REGISTER_FAULT(sigterm)
