#include "sim/faults/descriptor.h"

struct kill_settings {
    bool alone;
};
#define SETTINGS_TYPE struct kill_settings

static const struct key kill_keys[] = {
    VICTIM_KEY("kill",
               "SIGKILL; all ends the launch, and one role is restarted after restart_delay"),
    {"alone", &key_flag, OWN(alone), "false",
     "with job and at_op: only the process that makes that operation"},
    MOMENT_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    const struct fault *fault = target;
    if (SETTINGS(fault)->alone &&
        (!binds_real_job(binder) || !node_get(node, "at_op") || node_get(node, "after_bytes")))
        return reject(binder, node_near(node, "alone"),
                      "alone goes with job and at_op, and not with after_bytes");
    return 0;
}

static bool fire(struct live_launch *live, const struct fault *fault)
{
    return SETTINGS(fault)->alone ? live->target->kill_caller(live)
                                  : live->target->kill(live, fault->role);
}

FAULT_TYPE(kill) = {
    {"a kill", kill_keys, finish},
    "its victim was not running at that moment",
    .search = {0, FAMILY_STOP, 8, "{kill: $victim, $moment}", SWEEP_VICTIMS},
    .action = fire,
};
