/* The operations that change names: each is checked against the tree, logged, and applied. */
#include <sys/param.h>

#include "sim/disk/internal.h"

static disk_node held_by(const struct disk_log *log, int slot)
{
    return slot == NO_SLOT ? DISK_NO_NODE : log->names.slots.items[slot].node;
}

disk_node disk_lookup(const struct disk_log *log, const char *path)
{
    return tree_lookup(&log->names, DISK_ROOT, path, strlen(path));
}

int names_slot_at(struct disk_log *log, const char *path, struct error *error)
{
    const char *end = path + strlen(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *name = end;
    while (name > path && name[-1] != '/')
        name--;
    if (end - name <= 2 && strncmp(name, "..", end - name) == 0)
        return fail(error, "'%s' is not a name within the folder", path);
    disk_node folder = tree_lookup(&log->names, DISK_ROOT, path, name - path);
    if (folder == DISK_NO_NODE || !disk_is_folder(log, folder))
        return fail(error, "the disk log has no folder for %s", path);
    return tree_slot(&log->names, folder, name, end - name);
}

bool disk_is_named(const struct disk_log *log, disk_node node)
{
    return node == DISK_ROOT ||
           tree_is_below(&log->names, DISK_ROOT, log->names.nodes.items[node].slot);
}

char *disk_path(const struct disk_log *log, disk_node node)
{
    return node == DISK_ROOT ? xstrdup(".")
                             : tree_path(&log->names, DISK_ROOT, log->names.nodes.items[node].slot);
}

struct assignment_id names_last_assignment(const struct disk_log *log, int slot)
{
    return (size_t)slot < log->last_assignments.count ? log->last_assignments.items[slot]
                                                      : (struct assignment_id){NOT_YET};
}

void names_add_dates(const struct disk_log *log, struct assignment_id id, struct name_dates *dates)
{
    if (id.op == NOT_YET)
        return;
    dates->filled_after = MAX(dates->filled_after, id.op + 1);
    dates->changed_ns = MAX(dates->changed_ns, log->records.items[id.op].changed_ns);
    dates->changed_ns = MAX(dates->changed_ns, assignment_of(log, id)->changed_before_ns);
}

void names_prune(struct disk_log *log, disk_node folder)
{
    struct disk_node *node = &log->nodes.items[folder];
    size_t kept = 0;
    VEC_EACH (slot, &node->live_slots) {
        struct assignment_id id = names_last_assignment(log, *slot);
        if (held_by(log, *slot) != DISK_NO_NODE || assignment_of(log, id)->synced_by == NOT_YET ||
            log->records.items[id.op].durable_by == NOT_YET) {
            node->live_slots.items[kept++] = *slot;
            continue;
        }
        names_add_dates(log, id, &node->pruned_dates);
        node->pruned_after = log->records.count;
    }
    node->live_slots.count = kept;
}

/* Lets a crash find the assignment from its slot, and from the nodes that it concerns. */
static void link_assignment(struct disk_log *log, struct name_assignment *assignment,
                            struct assignment_id id)
{
    int slot = assignment->slot;
    struct name_dates before = {0};
    assignment->earlier = names_last_assignment(log, slot);
    names_add_dates(log, assignment->earlier, &before);
    assignment->changed_before_ns = before.changed_ns;
    while (log->last_assignments.count <= (size_t)slot)
        VEC_PUSH(&log->last_assignments, {NOT_YET});
    log->last_assignments.items[slot] = id;
    tree_insert(&log->names, &log->nodes.items[log->names.slots.items[slot].folder].live_slots,
                slot);
    if (assignment->node != DISK_NO_NODE)
        VEC_PUSH(&log->nodes.items[assignment->node].named_by, id);
    if (assignment->previous != DISK_NO_NODE)
        VEC_PUSH(&log->nodes.items[assignment->previous].named_by, id);
}

/* Adds to the last record that the slot now holds `node`. */
static void assign(struct disk_log *log, int id, disk_node node)
{
    size_t index = log->records.count - 1;
    struct disk_record *record = &log->records.items[index];
    if (record->assignment_count == 0)
        VEC_PUSH(&log->name_changes, index);
    int half = record->assignment_count++;
    record->assignments[half] = (struct name_assignment){id, node, held_by(log, id), NOT_YET};
    link_assignment(log, &record->assignments[half], (struct assignment_id){index, half});

    disk_node folder = log->names.slots.items[id].folder;
    VEC_PUSH(&log->nodes.items[folder].unsynced, index);
    log_note_change(log, folder, true);
    if (node != DISK_NO_NODE)
        log_note_change(log, node, false);
    tree_bind(&log->names, id, node);
}

static struct disk_record *begin_change(struct disk_log *log, enum disk_op_kind kind,
                                        disk_node node, int slot)
{
    struct disk_record *record = log_add_record(log, kind, node);
    /* A file with hard links has several paths; this is the one that the call used. */
    free(record->op.path);
    record->op.path = tree_path(&log->names, DISK_ROOT, slot);
    return record;
}

void names_bind(struct disk_log *log, int slot, disk_node node)
{
    begin_change(log, DISK_CREATE, node, slot);
    assign(log, slot, node);
}

static int occupied_slot(struct disk_log *log, const char *path, struct error *error)
{
    int slot = names_slot_at(log, path, error);
    if (slot != NO_SLOT && held_by(log, slot) == DISK_NO_NODE)
        return fail(error, "the disk log has no %s", path);
    return slot;
}

static disk_node make(struct disk_log *log, const char *path, mode_t mode, struct error *error)
{
    int slot = names_slot_at(log, path, error);
    if (slot == NO_SLOT)
        return DISK_NO_NODE;
    if (held_by(log, slot) != DISK_NO_NODE)
        return fail(error, "the disk log already has %s", path);
    disk_node node = log_add_node(log, mode, NULL);
    names_bind(log, slot, node);
    return node;
}

disk_node disk_create(struct disk_log *log, const char *path, bool truncate, struct error *error)
{
    disk_node node = disk_lookup(log, path);
    if (node == DISK_NO_NODE)
        return make(log, path, S_IFREG | 0644, error);
    if (!S_ISREG(log->nodes.items[node].mode))
        return fail(error, "in the disk log, %s is not a file", path);
    if (truncate && disk_size(log, node) > 0)
        disk_truncate(log, node, 0);
    return node;
}

int disk_mkdir(struct disk_log *log, const char *path, struct error *error)
{
    return make(log, path, S_IFDIR | 0755, error) < 0 ? -1 : 0;
}

int disk_remove(struct disk_log *log, const char *path, struct error *error)
{
    int slot = occupied_slot(log, path, error);
    if (slot == NO_SLOT)
        return -1;
    begin_change(log, DISK_REMOVE, held_by(log, slot), slot);
    assign(log, slot, DISK_NO_NODE);
    return 0;
}

static int move(struct disk_log *log, enum disk_op_kind kind, const char *from, const char *to,
                struct error *error)
{
    int source = occupied_slot(log, from, error);
    if (source == NO_SLOT)
        return -1;
    int target = (kind == DISK_EXCHANGE ? occupied_slot : names_slot_at)(log, to, error);
    if (target == NO_SLOT)
        return -1;
    disk_node moved = held_by(log, source), displaced = held_by(log, target);
    /* rename(2) does nothing when both names are links to one file. */
    if (moved == displaced)
        return 0;
    if (tree_is_below(&log->names, moved, target) || tree_is_below(&log->names, displaced, source))
        return fail(error, "one of %s and %s lies within the other", from, to);
    begin_change(log, kind, moved, source)->op.new_path = tree_path(&log->names, DISK_ROOT, target);
    assign(log, source, kind == DISK_EXCHANGE ? displaced : DISK_NO_NODE);
    assign(log, target, moved);
    return 0;
}

int disk_rename(struct disk_log *log, const char *from, const char *to, struct error *error)
{
    return move(log, DISK_RENAME, from, to, error);
}

int disk_exchange(struct disk_log *log, const char *one, const char *other, struct error *error)
{
    return move(log, DISK_EXCHANGE, one, other, error);
}
