/* Replays the roles' recorded file operations into a log of sim/disk, for a power loss. */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/target/launch.h"

/* It outlasts a launch, since a process's death syncs nothing. It starts as all zeros. */
struct disk_replay {
    struct disk_log *log;
    size_t replayed;         /* how many of the run's records the log has seen */
    struct digest_map nodes; /* from a real inode to the log's node */
};

/* Call it just before the roles start. No log is kept unless one is `needed`. */
int disk_replay_begin(struct disk_replay *replay, struct live_launch *live, bool needed);
int disk_replay_catch_up(struct disk_replay *replay, struct live_launch *live);
void disk_replay_free(struct disk_replay *replay);
