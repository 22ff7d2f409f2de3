#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/faults/descriptor.h"

struct power_loss_settings {
    enum disk_model disk;
    int64_t state, combinations;
};
#define SETTINGS_TYPE struct power_loss_settings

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

/* Replaces the run's folder by one of the states that the crash can leave. */
static int leave_state(struct live_launch *live, const struct disk_crash *crash, size_t number)
{
    const char *folder = live->run->folder;
    AUTO(disk_state_free) struct disk_state state;
    disk_crash_state(crash, number, &state);
    AUTO_FREE char *losses = disk_state_describe(&state);
    history_append(&live->harness, (struct record){.kind = RECORD_POWER_LOST,
                                                   .role = HARNESS,
                                                   .disk_state = number,
                                                   .text = losses});
    live->end->disk_state = number;
    int status = fs_each_child(folder, fs_remove_tree, live->error) < 0
                     ? -1
                     : disk_state_write(&state, folder, live->error);
    return status < 0 ? -1 : history_scan_storage(live, false);
}

static bool fire(struct live_launch *live, const struct fault *fault)
{
    const struct power_loss_settings *settings = SETTINGS(fault);
    live->target->kill(live, ALL_ROLES);
    struct disk_log *log = live->broken ? NULL : live->target->disk_log(live);
    if (!log) {
        live->broken = true;
        return true;
    }
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){settings->disk, disk_log_length(log),
                                                         (size_t)settings->combinations});
    if (live->options->on_crash)
        live->options->on_crash(live->options->context, crash);
    live->end->disk_states = disk_crash_count(crash);
    live->end->disk_states_bounded = disk_crash_bounded(crash);
    uint64_t rng = rng_derive(rng_derive(live->options->seed, 'p'), live->index);
    size_t number = settings->state < 0 ? disk_crash_pick(crash, rng) : (size_t)settings->state;
    if (number < disk_crash_count(crash) && leave_state(live, crash, number) < 0)
        live->broken = true;
    disk_crash_free(crash);
    return true;
}

static char *find_no_effect(const struct live_launch *live, const struct fault *fault)
{
    int64_t last = (int64_t)live->end->disk_states - 1;
    return SETTINGS(fault)->state <= last
               ? NULL
               : xasprintf("there is no state of that number; the last is %" PRId64 "%s", last,
                           live->end->disk_states_bounded ? ", unless you raise `combinations`"
                                                          : "");
}

FAULT_TYPE(power_loss) = {
    {"a power loss", power_loss_keys, finish},
    .needs = TARGET_POWER_LOSS,
    .search = {1, FAMILY_POWER, 5, "{power_loss: $disk, $moment}", SWEEP_STATES},
    .action = fire,
    .find_no_effect = find_no_effect,
};
