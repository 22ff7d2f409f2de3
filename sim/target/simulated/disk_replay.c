#include "sim/target/simulated/disk_replay.h"

#include "runtime/protocol/paths.h"

void disk_replay_free(struct disk_replay *replay)
{
    disk_log_free(replay->log);
    digest_map_free(&replay->nodes);
    *replay = (struct disk_replay){0};
}

static int replay_open(struct disk_replay *replay, const struct record *record, const char *path,
                       struct error *error)
{
    disk_node node = record->op == FILE_OP_CREATE ? disk_create(replay->log, path, true, error)
                                                  : disk_lookup(replay->log, path);
    if (node == DISK_NO_NODE)
        return record->op == FILE_OP_CREATE ? -1 : fail(error, "it lacks %s", path);
    digest_map_put(&replay->nodes, record->inode, node);
    return 0;
}

static int replay_on_handle(struct disk_replay *replay, const struct record *record,
                            struct error *error)
{
    const size_t *node = digest_map_find(&replay->nodes, record->inode);
    if (!node)
        return fail(error, "%s was never opened", record->path);
    if (record->op == FILE_OP_WRITE)
        return disk_write(replay->log, (disk_node)*node, record->offset, record->data, record->size,
                          error);
    (record->result < 0 ? disk_sync_failed : disk_sync)(replay->log, (disk_node)*node);
    return 0;
}

static int replay_record(struct disk_replay *replay, const struct record *record,
                         struct error *error)
{
    const char *root = record->host ? record->host : ".";
    AUTO_FREE char *path = path_join(root, record->path);
    AUTO_FREE char *target = record->name ? path_join(root, record->name) : NULL;
    int status = 0;
    disk_log_set_time(replay->log, record->file_time);
    if (record->op == FILE_OP_OPEN || record->op == FILE_OP_CREATE)
        status = replay_open(replay, record, path, error);
    else if (record->op == FILE_OP_SYNC || (record->op == FILE_OP_WRITE && record->size > 0))
        status = replay_on_handle(replay, record, error);
    else if (record->op == FILE_OP_RENAME)
        status = disk_rename(replay->log, path, target, error);
    else if (record->op == FILE_OP_MKDIR)
        status = disk_mkdir(replay->log, path, error);
    else if (record->op == FILE_OP_UNLINK || record->op == FILE_OP_RMDIR)
        status = disk_remove(replay->log, path, error);
    return status;
}

int disk_replay_catch_up(struct disk_replay *replay, struct live_launch *live)
{
    history_collect(live);
    for (; replay->replayed < live->run->records.count; replay->replayed++) {
        const struct record *record = live->run->records.items[replay->replayed];
        if (record->kind == RECORD_FILE && (record->result == 0 || record->op == FILE_OP_SYNC) &&
            replay_record(replay, record, live->error) < 0)
            return fail_within(live->error, "the model of the disk has lost track");
    }
    return 0;
}

int disk_replay_begin(struct disk_replay *replay, struct live_launch *live, bool needed)
{
    /* What a power loss or the `before` list leaves in storage is taken to be durable. */
    bool power_was_lost =
        live->index > 0 && live->run->launches.items[live->index - 1].disk_states > 0;
    if (!needed || power_was_lost || live->spec->before.count > 0)
        disk_replay_free(replay);
    if (!needed)
        return 0;
    if (replay->log)
        return disk_replay_catch_up(replay, live);
    history_collect(live);
    *replay = (struct disk_replay){disk_log_new(NULL, live->error), live->run->records.count};
    return replay->log ? disk_log_load(replay->log, live->run->folder, live->error) : -1;
}
