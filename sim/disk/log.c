/* The log itself, and what each kind of sync makes durable. */
#include <inttypes.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/disk/internal.h"

/* Any fixed date will do; one long past keeps later, real writes newer. */
#define FIRST_TIME_NS (1000000000 * SECOND)

struct disk_log *disk_log_new(const char *spool_folder, struct error *error)
{
    int spool = spool_folder ? spool_open(spool_folder, error) : -1;
    if (spool_folder && spool < 0)
        return NULL;
    struct disk_log *log = xcalloc(1, sizeof *log);
    log->spool = spool;
    log->transaction = 1;
    log->time_ns = FIRST_TIME_NS;
    log_add_node(log, S_IFDIR | 0755, NULL);
    return log;
}

void disk_log_free(struct disk_log *log)
{
    if (!log)
        return;
    VEC_EACH (record, &log->records) {
        free(record->op.path);
        free(record->op.new_path);
    }
    VEC_EACH (node, &log->nodes) {
        free(node->target);
        VEC_FREE(&node->history);
        VEC_FREE(&node->unsynced);
        VEC_FREE(&node->named_by);
        VEC_FREE(&node->live_slots);
    }
    VEC_FREE(&log->records);
    VEC_FREE(&log->nodes);
    tree_free(&log->names);
    VEC_FREE(&log->name_changes);
    VEC_FREE(&log->last_assignments);
    buffer_free(&log->memory);
    if (log->spool >= 0)
        close(log->spool);
    free(log);
}

size_t disk_log_length(const struct disk_log *log)
{
    return log->records.count;
}

const struct disk_op *disk_log_op(const struct disk_log *log, size_t index)
{
    return &log->records.items[index].op;
}

void disk_log_set_time(struct disk_log *log, int64_t epoch_ns)
{
    log->time_ns = epoch_ns;
    log->time_is_set = true;
}

bool disk_is_folder(const struct disk_log *log, disk_node node)
{
    return S_ISDIR(log->nodes.items[node].mode);
}

uint64_t disk_size(const struct disk_log *log, disk_node node)
{
    return log->nodes.items[node].size;
}

disk_node log_add_node(struct disk_log *log, mode_t mode, const char *target)
{
    *VEC_ADD(&log->nodes) = (struct disk_node){.mode = mode,
                                               .target = target ? xstrdup(target) : NULL,
                                               .made_ns = log->time_ns,
                                               .changed_ns = log->time_ns,
                                               .names_when_reshaped = log->name_changes.count + 1,
                                               .reshaped_in = log->transaction};
    return tree_add_node(&log->names);
}

struct disk_record *log_add_record(struct disk_log *log, enum disk_op_kind kind, disk_node node)
{
    if (node < 0 || (size_t)node >= log->nodes.count)
        die("the disk log has no node %d", node);
    if (!log->time_is_set)
        log->time_ns += MILLISECOND;
    struct disk_record *record = VEC_ADD(&log->records);
    record->op = (struct disk_op){.kind = kind, .node = node, .path = disk_path(log, node)};
    record->time_ns = record->changed_ns = log->time_ns;
    record->durable_by = record->committed_by = NOT_YET;
    return record;
}

void log_note_change(struct disk_log *log, disk_node id, bool reshaped)
{
    struct disk_node *node = &log->nodes.items[id];
    node->changed_in = log->transaction;
    node->names_when_changed = log->name_changes.count;
    if (reshaped) {
        node->reshaped_in = log->transaction;
        node->names_when_reshaped = log->name_changes.count;
    }
}

static struct disk_record *add_to_history(struct disk_log *log, enum disk_op_kind kind,
                                          disk_node id)
{
    struct disk_record *record = log_add_record(log, kind, id);
    struct disk_node *node = &log->nodes.items[id];
    VEC_PUSH(&node->history, log->records.count - 1);
    if (kind == DISK_WRITE || kind == DISK_TRUNCATE) {
        VEC_PUSH(&node->unsynced, log->records.count - 1);
        log_note_change(log, id, kind == DISK_TRUNCATE);
    }
    node->names_when_changed = log->name_changes.count;
    return record;
}

/* The data is the last `size` bytes of the spool. */
void log_add_write(struct disk_log *log, disk_node file, uint64_t offset, uint64_t size,
                   uint64_t digest)
{
    struct disk_record *record = add_to_history(log, DISK_WRITE, file);
    record->op.offset = offset;
    record->op.size = size;
    record->spooled_at = log->spooled - size;
    record->data_digest = digest;
    struct disk_node *node = &log->nodes.items[file];
    if (offset + size > node->size) {
        node->size = offset + size;
        log_note_change(log, file, true);
    }
}

void disk_truncate(struct disk_log *log, disk_node file, uint64_t size)
{
    add_to_history(log, DISK_TRUNCATE, file)->op.size = size;
    log->nodes.items[file].size = size;
}

void disk_chmod(struct disk_log *log, disk_node node, mode_t mode)
{
    add_to_history(log, DISK_CHMOD, node)->mode = mode & 07777;
}

void disk_touch(struct disk_log *log, disk_node node, int64_t epoch_ns)
{
    add_to_history(log, DISK_TOUCH, node)->time_ns = epoch_ns;
}

static void settle(size_t *durable_by, size_t by)
{
    if (*durable_by == NOT_YET)
        *durable_by = by;
}

void log_settle(struct disk_log *log, disk_node id, size_t by)
{
    struct disk_node *node = &log->nodes.items[id];
    VEC_EACH (index, &node->unsynced) {
        struct disk_record *record = &log->records.items[*index];
        if (record->assignment_count == 0)
            settle(&record->durable_by, by);
        for (int i = 0; i < record->assignment_count; i++)
            if (log->names.slots.items[record->assignments[i].slot].folder == id)
                settle(&record->assignments[i].synced_by, by);
    }
    node->unsynced.count = 0;
}

static struct disk_record *name_change(struct disk_log *log, size_t number)
{
    return &log->records.items[log->name_changes.items[number]];
}

static void commit_journal(struct disk_log *log, size_t by)
{
    for (; log->committed < log->name_changes.count; log->committed++)
        settle(&name_change(log, log->committed)->committed_by, by);
    log->transaction++;
}

static void sync_node(struct disk_log *log, disk_node id, bool data_only)
{
    size_t by = log->records.count;
    log_add_record(log, DISK_SYNC, id);
    log_settle(log, id, by);
    /* ext4 waits only for the transaction of the node's last change, which may be long done. */
    const struct disk_node *node = &log->nodes.items[id];
    if ((data_only ? node->reshaped_in : node->changed_in) == log->transaction)
        commit_journal(log, by);
    /* The journal's timer may have ended that transaction just after the change. */
    size_t certain = data_only ? node->names_when_reshaped : node->names_when_changed;
    for (; log->durable < certain && log->durable < log->committed; log->durable++)
        settle(&name_change(log, log->durable)->durable_by, by);
    names_prune(log, id);
}

void disk_sync(struct disk_log *log, disk_node node)
{
    sync_node(log, node, false);
}

void disk_sync_data(struct disk_log *log, disk_node node)
{
    sync_node(log, node, true);
}

void disk_sync_range(struct disk_log *log, disk_node file, uint64_t start, uint64_t end)
{
    op_list *unsynced = &log->nodes.items[file].unsynced, outside = {0};
    size_t kept = 0;
    VEC_EACH (index, unsynced) {
        const struct disk_op *op = disk_log_op(log, *index);
        if (op->kind == DISK_WRITE && (op->offset < start || op->offset + op->size > end))
            VEC_PUSH(&outside, *index);
        else
            unsynced->items[kept++] = *index;
    }
    unsynced->count = kept;
    disk_sync_data(log, file);
    VEC_FREE(unsynced);
    *unsynced = outside;
}

void disk_sync_failed(struct disk_log *log, disk_node node)
{
    log_add_record(log, DISK_SYNC_FAILED, node);
    op_list *unsynced = &log->nodes.items[node].unsynced;
    size_t kept = 0;
    VEC_EACH (index, unsynced)
        if (log->records.items[*index].op.kind != DISK_WRITE)
            unsynced->items[kept++] = *index;
    unsynced->count = kept;
}

void disk_sync_all(struct disk_log *log)
{
    size_t by = log->records.count;
    log_add_record(log, DISK_SYNC_ALL, DISK_ROOT);
    for (; log->settled < by; log->settled++) {
        struct disk_record *record = &log->records.items[log->settled];
        settle(&record->durable_by, by);
        settle(&record->committed_by, by);
        for (int i = 0; i < record->assignment_count; i++)
            settle(&record->assignments[i].synced_by, by);
    }
    VEC_EACH (node, &log->nodes) {
        node->unsynced.count = 0;
        names_prune(log, (disk_node)(node - log->nodes.items));
    }
    log->transaction++;
}

char *disk_op_describe(const struct disk_log *log, size_t index)
{
    static const char *const verbs[] = {[DISK_CREATE] = "create",
                                        [DISK_REMOVE] = "remove",
                                        [DISK_SYNC] = "fsync",
                                        [DISK_SYNC_FAILED] = "fail to fsync",
                                        [DISK_CHMOD] = "set attributes of",
                                        [DISK_TOUCH] = "set the time of"};
    const struct disk_op *op = disk_log_op(log, index);
    const char *path = op->path ? op->path : "a file outside the folder";
    switch (op->kind) {
    case DISK_RENAME:
        return xasprintf("rename %s to %s", path, op->new_path);
    case DISK_EXCHANGE:
        return xasprintf("exchange %s and %s", path, op->new_path);
    case DISK_WRITE:
        return xasprintf("write %" PRIu64 " bytes at %" PRIu64 " of %s", op->size, op->offset,
                         path);
    case DISK_TRUNCATE:
        return xasprintf("truncate %s to %" PRIu64 " bytes", path, op->size);
    case DISK_SYNC_ALL:
        return xstrdup("sync everything");
    default:
        if (op->node == DISK_ROOT)
            return xasprintf("%s the folder", verbs[op->kind]);
        return xasprintf("%s %s%s", verbs[op->kind], path,
                         op->path && disk_is_folder(log, op->node) ? "/" : "");
    }
}
