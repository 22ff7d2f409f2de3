/*
 * Power loss. The roles' file operations are replayed into a log of sim/disk, and the run's folder
 * is then replaced by one of the states that the log allows.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/crash.h"

struct supervisor;

/* It outlasts a launch, since a process's death syncs nothing. All zeros is the state before one.
 */
struct power {
    struct disk_log *log;
    size_t replayed;         /* how many of the run's records the log has seen */
    struct digest_map nodes; /* from a real inode to the log's node */
};

/* Call it just before the roles start. */
int power_begin_launch(struct supervisor *supervisor);
/*
 * Ends the launch. A state of -1 lets the seed pick; one past the last loses nothing. `limit` is
 * that of struct disk_crash_options.
 */
void power_cut(struct supervisor *supervisor, enum disk_model model, size_t limit, int64_t state);
/* Frees the log. The next launch takes all that is stored by then to be durable. */
void power_forget(struct power *power);
