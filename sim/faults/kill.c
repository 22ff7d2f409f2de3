#include "sim/faults/kit.h"

static const struct key kill_keys[] = {
    VICTIM_KEY("kill",
               "SIGKILL; all ends the launch, and one role is restarted after restart_delay"),
    MOMENT_KEYS,
    {0},
};

static bool fire(struct supervisor *supervisor, const struct fault *fault)
{
    if (fault->role != ALL_ROLES)
        return supervisor_kill(supervisor, fault->role);
    supervisor_end(supervisor, OUTCOME_KILLED);
    return true;
}

static const struct fault_type kill_fault = {
    {"a kill", kill_keys},
    "its victim was not running at that moment",
    .deed = fire,
};
REGISTER_FAULT(kill_fault)
