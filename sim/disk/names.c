/* The folder's names as they are after the last operation, and the operations that change them. */
#include "sim/disk/internal.h"

static disk_node held_by(const struct disk_log *log, int slot)
{
    return slot == NO_SLOT ? DISK_NO_NODE : log->slots.items[slot].node;
}

/* Gives the slot, or NO_SLOT; `place` is where it stands or would stand among the folder's. */
static int search(const struct disk_log *log, disk_node folder, const char *name, size_t length,
                  size_t *place)
{
    const struct disk_node *node = &log->nodes.items[folder];
    size_t low = 0, high = node->slots.count;
    while (low < high) {
        *place = (low + high) / 2;
        const char *other = log->slots.items[node->slots.items[*place]].name;
        int order = strncmp(other, name, length);
        if (order == 0 && other[length] == '\0')
            return node->slots.items[*place];
        if (order < 0)
            low = *place + 1;
        else
            high = *place;
    }
    *place = low;
    return NO_SLOT;
}

int names_slot_in(struct disk_log *log, disk_node folder, const char *name, size_t length)
{
    size_t place;
    int slot = search(log, folder, name, length, &place);
    if (slot != NO_SLOT)
        return slot;
    slot = (int)log->slots.count;
    *VEC_ADD(&log->slots) = (struct slot){folder, xstrndup(name, length), DISK_NO_NODE};
    struct disk_node *node = &log->nodes.items[folder];
    VEC_PUSH(&node->slots, slot);
    memmove(node->slots.items + place + 1, node->slots.items + place,
            (node->slots.count - 1 - place) * sizeof slot);
    node->slots.items[place] = slot;
    return slot;
}

static disk_node walk(const struct disk_log *log, const char *path, const char *end)
{
    disk_node node = DISK_ROOT;
    while (path < end && node != DISK_NO_NODE) {
        size_t length = strcspn(path, "/"), place;
        if (length > 1 || (length == 1 && *path != '.'))
            node = held_by(log, search(log, node, path, length, &place));
        path += length + (path[length] == '/');
    }
    return node;
}

disk_node disk_lookup(const struct disk_log *log, const char *path)
{
    return walk(log, path, path + strlen(path));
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
    disk_node folder = walk(log, path, name);
    if (folder == DISK_NO_NODE || !disk_is_folder(log, folder))
        return fail(error, "the disk log has no folder for %s", path);
    return names_slot_in(log, folder, name, end - name);
}

bool disk_is_named(const struct disk_log *log, disk_node node)
{
    while (node != DISK_ROOT && log->nodes.items[node].slot != NO_SLOT)
        node = log->slots.items[log->nodes.items[node].slot].folder;
    return node == DISK_ROOT;
}

static char *path_of_slot(const struct disk_log *log, int id)
{
    const struct slot *slot = &log->slots.items[id];
    if (slot->folder == DISK_ROOT)
        return xstrdup(slot->name);
    char *folder = disk_path(log, slot->folder);
    char *path = folder ? xasprintf("%s/%s", folder, slot->name) : NULL;
    free(folder);
    return path;
}

char *disk_path(const struct disk_log *log, disk_node node)
{
    if (node == DISK_ROOT)
        return xstrdup(".");
    int slot = log->nodes.items[node].slot;
    return slot == NO_SLOT ? NULL : path_of_slot(log, slot);
}

/* Adds to the last record that the slot now holds `node`. */
static void assign(struct disk_log *log, int id, disk_node node)
{
    size_t index = log->records.count - 1;
    struct disk_record *record = &log->records.items[index];
    if (record->assignment_count == 0)
        VEC_PUSH(&log->name_changes, index);
    record->assignments[record->assignment_count++] = (struct name_assignment){id, node, NOT_YET};

    struct slot *slot = &log->slots.items[id];
    struct disk_node *folder = &log->nodes.items[slot->folder];
    VEC_PUSH(&folder->unsynced, index);
    VEC_PUSH(&folder->history, index);
    folder->changed_in = folder->reshaped_in = log->transaction;
    disk_node before = slot->node;
    slot->node = node;
    if (before != DISK_NO_NODE) {
        struct disk_node *old = &log->nodes.items[before];
        old->links--;
        if (old->slot == id)
            old->slot = NO_SLOT;
        for (size_t i = 0; old->links > 0 && old->slot == NO_SLOT && i < log->slots.count; i++)
            if (log->slots.items[i].node == before)
                old->slot = (int)i;
    }
    if (node != DISK_NO_NODE) {
        log->nodes.items[node].links++;
        log->nodes.items[node].slot = id;
        log->nodes.items[node].changed_in = log->transaction;
    }
}

static struct disk_record *begin_change(struct disk_log *log, enum disk_op_kind kind,
                                        disk_node node, int slot)
{
    struct disk_record *record = log_add_record(log, kind, node);
    /* A file with hard links has several paths; this is the one that the call used. */
    free(record->op.path);
    record->op.path = path_of_slot(log, slot);
    return record;
}

void names_bind(struct disk_log *log, int slot, disk_node node)
{
    begin_change(log, DISK_CREATE, node, slot);
    assign(log, slot, node);
}

static int vacant_slot(struct disk_log *log, const char *path, struct error *error)
{
    int slot = names_slot_at(log, path, error);
    if (held_by(log, slot) != DISK_NO_NODE)
        return fail(error, "the disk log already has %s", path);
    return slot;
}

static int occupied_slot(struct disk_log *log, const char *path, struct error *error)
{
    int slot = names_slot_at(log, path, error);
    if (slot != NO_SLOT && held_by(log, slot) == DISK_NO_NODE)
        return fail(error, "the disk log has no %s", path);
    return slot;
}

static disk_node make(struct disk_log *log, const char *path, mode_t mode, const char *target,
                      struct error *error)
{
    int slot = vacant_slot(log, path, error);
    if (slot == NO_SLOT)
        return DISK_NO_NODE;
    disk_node node = log_add_node(log, mode, target);
    names_bind(log, slot, node);
    return node;
}

disk_node disk_create(struct disk_log *log, const char *path, bool truncate, struct error *error)
{
    disk_node node = disk_lookup(log, path);
    if (node == DISK_NO_NODE)
        return make(log, path, S_IFREG | 0644, NULL, error);
    if (!S_ISREG(log->nodes.items[node].mode))
        return fail(error, "in the disk log, %s is not a file", path);
    if (truncate && disk_size(log, node) > 0)
        disk_truncate(log, node, 0);
    return node;
}

int disk_mkdir(struct disk_log *log, const char *path, struct error *error)
{
    return make(log, path, S_IFDIR | 0755, NULL, error) < 0 ? -1 : 0;
}

int disk_symlink(struct disk_log *log, const char *target, const char *path, struct error *error)
{
    return make(log, path, S_IFLNK | 0777, target, error) < 0 ? -1 : 0;
}

int disk_link(struct disk_log *log, disk_node node, const char *path, struct error *error)
{
    if (disk_is_folder(log, node))
        return fail(error, "%s cannot be a hard link to a folder", path);
    int slot = vacant_slot(log, path, error);
    if (slot == NO_SLOT)
        return -1;
    names_bind(log, slot, node);
    return 0;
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

static bool lies_within(const struct disk_log *log, int slot, disk_node node)
{
    for (; slot != NO_SLOT; slot = log->nodes.items[log->slots.items[slot].folder].slot)
        if (log->slots.items[slot].folder == node)
            return true;
    return false;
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
    if (lies_within(log, target, moved) || lies_within(log, source, displaced))
        return fail(error, "one of %s and %s lies within the other", from, to);
    begin_change(log, kind, moved, source)->op.new_path = path_of_slot(log, target);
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
