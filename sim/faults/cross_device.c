#include "sim/faults/descriptor.h"

static const struct key cross_device_keys[] = {
    VICTIM_KEY("cross_device", "with job: its checkpoints are on a file system of their own, so a "
                               "rename or link from TMPDIR meets EXDEV"),
    OPTIONAL_KEY,
    {0},
};

/* A file system stays where it is, so this holds for the whole launch. */
static int finish(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    (void)binder, (void)node;
    fault->when = (struct moment){AT_TIME, .by = ALL_ROLES, .after_bytes = -1};
    fault->duration = -1;
    return 0;
}

FAULT_TYPE(cross_device) = {
    {"a file system of its own", cross_device_keys, finish},
    "its victim moved no file into the checkpoint folder or out of it",
    .needs = TARGET_TMPDIR,
    .search = {31, FAMILY_SURROUNDINGS},
    .crosses_devices = true,
};
