#include "sim/faults/descriptor.h"

static const struct key kill_keys[] = {
    VICTIM_KEY("kill",
               "SIGKILL; all ends the launch, and one role is restarted after restart_delay"),
    MOMENT_KEYS,
    {0},
};

static bool fire(struct live_launch *live, const struct fault *fault)
{
    return live->target->kill(live, fault->role);
}

FAULT_TYPE(kill) = {
    {"a kill", kill_keys},
    "its victim was not running at that moment",
    .search = {0, FAMILY_STOP, 8, "{kill: $victim, $moment}", SWEEP_VICTIMS},
    .action = fire,
};
