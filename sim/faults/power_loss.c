#include <inttypes.h>

#include "sim/faults/kit.h"
#include "sim/target/simulated/power.h"

struct settings {
    enum disk_model disk;
    int64_t state, combinations;
};

static const struct key power_loss_keys[] = {
    {"power_loss", &key_choice, OWN(disk), NULL,
     "kills all, and leaves a state that this disk model allows", CHOICES("kill", "ext4", "posix")},
    {"state", &key_integer, OWN(state), "null",
     "which distinct state; 0 loses nothing, and null lets the seed pick", 0, INT64_MAX,
     .nullable = true},
    {"combinations", &key_integer, OWN(combinations), "256",
     "if the losses combine in more ways, the states are a sample", 1, DISK_HIGHEST_LIMIT},
    MOMENT_KEYS,
    {0},
};
_Static_assert(DISK_DEFAULT_LIMIT == 256, "a sweep leaves `combinations` out at its default");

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
    power_cut(supervisor, SETTINGS(fault)->disk, (size_t)SETTINGS(fault)->combinations,
              SETTINGS(fault)->state);
    return true;
}

static char *find_no_effect(const struct supervisor *supervisor, const struct fault *fault)
{
    int64_t last = (int64_t)supervisor->end->disk_states - 1;
    return SETTINGS(fault)->state <= last
               ? NULL
               : xasprintf("there is no state of that number; the last is %" PRId64 "%s", last,
                           supervisor->end->disk_states_bounded
                               ? ", unless you raise `combinations`"
                               : "");
}

static const struct fault_type power_loss = {
    {"a power loss", power_loss_keys, finish},
    .deed = fire,
    .find_no_effect = find_no_effect,
    .cuts_power = true,
};
REGISTER_FAULT(power_loss)
