#include <inttypes.h>

#include "sim/engine/power.h"
#include "sim/faults/kit.h"

struct settings {
    enum disk_model disk;
    int64_t state;
};

static const struct key power_loss_keys[] = {
    {"power_loss", &key_choice, OWN(disk), NULL,
     "kills all, and leaves a state that this disk model allows", CHOICES("kill", "ext4", "posix")},
    {"state", &key_integer, OWN(state), "null",
     "which distinct state; 0 loses nothing, and null lets the seed pick", 0, INT64_MAX,
     .nullable = true},
    MOMENT_KEYS,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    if (SETTINGS(target)->disk == DISK_EXT4 && binder->launch->storage == STORAGE_LOCAL)
        return reject(binder, node_near(node, "power_loss"),
                      "ext4 models one journal, but with local storage each host has its own; use "
                      "posix, which allows all that they can lose");
    return 0;
}

static bool fire(struct supervisor *supervisor, const struct fault *fault)
{
    power_cut(supervisor, SETTINGS(fault)->disk, SETTINGS(fault)->state);
    return true;
}

static char *find_no_effect(const struct supervisor *supervisor, const struct fault *fault)
{
    int64_t last = (int64_t)supervisor->end->disk_states - 1;
    return SETTINGS(fault)->state <= last
               ? NULL
               : xasprintf("there is no state of that number; the last is %" PRId64, last);
}

static const struct fault_type power_loss = {
    {"a power loss", power_loss_keys, finish},
    .deed = fire,
    .find_no_effect = find_no_effect,
    .cuts_power = true,
};
REGISTER_FAULT(power_loss)
