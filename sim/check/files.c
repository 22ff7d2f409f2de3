/* The files on the disk, and which saves they amount to. */
#include <inttypes.h>

#include "runtime/protocol/catalog.h"
#include "sim/check/ledger.h"
#include "sim/history/pieces.h"

void files_free(struct folder_view *view)
{
    tree_free(&view->names);
    VEC_FREE(&view->nodes);
    digest_map_free(&view->by_inode);
}

/* What follows `folder` in the path: "" for the folder itself, or NULL if it is not within. */
static const char *below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, ".") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (length > 0 && path[length] && path[length] != '/'))
        return NULL;
    return path + length + (length > 0 && path[length]);
}

static disk_node add_node(struct folder_view *view, bool is_file)
{
    VEC_PUSH(&view->nodes, {is_file});
    return tree_add_node(&view->names);
}

/* The history does not list folders, so those on the way are made as needed. */
static int slot_at(struct folder_view *view, const char *host, const char *relative)
{
    AUTO_FREE char *path = path_join(host ? host : ".", relative);
    char *rest = path;
    disk_node folder = view->nodes.count > 0 ? DISK_ROOT : add_node(view, false);
    int slot = NO_SLOT;
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (slot != NO_SLOT && (folder = view->names.slots.items[slot].node) == DISK_NO_NODE)
            tree_bind(&view->names, slot, folder = add_node(view, false));
        slot = tree_slot(&view->names, folder, name, strlen(name));
    }
    return slot;
}

static const struct file_state *file_in(const struct folder_view *view, int slot)
{
    disk_node node = view->names.slots.items[slot].node;
    return node != DISK_NO_NODE && view->nodes.items[node].is_file ? &view->nodes.items[node]
                                                                   : NULL;
}

static void add_file(struct folder_view *view, int slot, const struct record *record)
{
    /* Within one scan, an inode that comes twice is a hard link. */
    const size_t *linked =
        record->kind == RECORD_FOUND ? digest_map_find(&view->by_inode, record->inode) : NULL;
    disk_node node = linked ? (disk_node)*linked : add_node(view, true);
    view->nodes.items[node].content = record->content;
    digest_map_put(&view->by_inode, record->inode, node);
    tree_bind(&view->names, slot, node);
}

static bool take_operation(struct ledger *ledger, const struct record *record)
{
    struct folder_view *disk = &ledger->disk;
    /* A write that failed may still have changed the file. */
    if (record->op == FILE_OP_WRITE) {
        const size_t *node = digest_map_find(&disk->by_inode, record->inode);
        if (node)
            disk->nodes.items[*node].content = record->content;
        return true;
    }
    if (record->result < 0 || (record->op != FILE_OP_CREATE && record->op != FILE_OP_RENAME &&
                               record->op != FILE_OP_UNLINK))
        return false;
    int slot = slot_at(disk, record->host, record->path);
    disk_node node = disk->names.slots.items[slot].node;
    bool was_file = file_in(disk, slot);
    tree_bind(&disk->names, slot, DISK_NO_NODE);
    if (record->op == FILE_OP_CREATE)
        add_file(disk, slot, record);
    if (record->op != FILE_OP_RENAME)
        return was_file;
    tree_bind(&disk->names, slot_at(disk, record->host, record->name), node);
    VEC_EACH (save, &ledger->saves) {
        const char *rest = below((*save)->dir, record->path);
        if (rest)
            (*save)->dir = *VEC_ADD(&ledger->moved_dirs) =
                path_join(record->name, *rest ? rest : ".");
    }
    return true;
}

bool files_take(struct ledger *ledger, const struct record *record)
{
    if (record->kind == RECORD_FILE)
        return take_operation(ledger, record);
    if (record->kind == RECORD_FOUND) {
        add_file(&ledger->found, slot_at(&ledger->found, NULL, record->path), record);
        return false;
    }
    files_free(&ledger->disk);
    ledger->disk = ledger->found;
    ledger->found = (struct folder_view){0};
    return true;
}

/* A search among the files under one save's name. */
struct file_search {
    const struct saved_file *wanted; /* or NULL for any file */
    const struct file_state *found;  /* the newest that fits */
    disk_node dir;                   /* the save's folder in which it lies */
    int slot;
};

/* Whether the slot has the temporary name under which the file was written. */
static bool is_draft(const struct name_tree *names, const struct save *save,
                     const struct saved_file *file, disk_node dir, int slot)
{
    const char *draft = below(file->wrote->path, save->began->path);
    return draft && strcmp(file->wrote->path, file->wrote->name) != 0 &&
           tree_lookup(names, dir, draft, strlen(draft)) == names->slots.items[slot].node;
}

/* In a prefix layout the name may go on with "-" or ".", and both sort before "/". */
static void list_under_name(const struct name_tree *names, const struct save *save, disk_node dir,
                            slot_list *list)
{
    const char *name = save->began->name;
    size_t length = strlen(name);
    bool prefix = save->session->job->protocol.layout.kind == LAYOUT_PREFIX;
    const slot_list *slots = &names->nodes.items[dir].slots;
    for (size_t i = tree_seek(names, dir, name, length); i < slots->count; i++) {
        const char *entry = names->slots.items[slots->items[i]].name;
        if (strncmp(entry, name, length) != 0 || (unsigned char)entry[length] > '/')
            break;
        if (strchr(prefix ? ".-" : "", entry[length]))
            tree_list(names, slots->items[i], list);
    }
}

/* `top` is the run's folder or a host's. */
static void search_from(const struct folder_view *disk, const struct save *save, disk_node top,
                        struct file_search *search)
{
    const struct name_tree *names = &disk->names;
    const struct saved_file *wanted = search->wanted;
    disk_node dir = tree_lookup(names, top, save->dir, strlen(save->dir));
    if (dir == DISK_NO_NODE)
        return;
    AUTO_FREE slot_list candidates = {0};
    if (wanted && wanted->place) {
        disk_node node = tree_lookup(names, dir, wanted->place, strlen(wanted->place));
        if (node != DISK_NO_NODE)
            VEC_PUSH(&candidates, names->nodes.items[node].slot);
    } else {
        list_under_name(names, save, dir, &candidates);
    }
    VEC_EACH (slot, &candidates) {
        const struct file_state *file = file_in(disk, *slot);
        if (file && (!search->found || file > search->found) &&
            (!wanted || (file->content == wanted->wrote->content &&
                         (wanted->place || !is_draft(names, save, wanted, dir, *slot)))))
            *search = (struct file_search){wanted, file, dir, *slot};
    }
}

static struct file_search find_file(const struct ledger *ledger, const struct save *save,
                                    const struct saved_file *wanted)
{
    struct file_search search = {wanted};
    const struct name_tree *names = &ledger->disk.names;
    if (names->nodes.count == 0)
        return search;
    search_from(&ledger->disk, save, DISK_ROOT, &search);
    if (ledger->hosts)
        VEC_EACH (host, &names->nodes.items[DISK_ROOT].slots)
            search_from(&ledger->disk, save, names->slots.items[*host].node, &search);
    return search;
}

char *save_find_unwritten(const struct save *save, bool with_seals)
{
    const struct save_size *due = save->began->data;
    int64_t seals = 0;
    VEC_EACH (file, &save->files)
        seals += file->wrote->part == PART_SEAL;
    int64_t states = (int64_t)save->files.count - seals;
    if (states < due->state_files)
        return xasprintf("its save had written only %" PRId64 " of %" PRId64 " state files", states,
                         due->state_files);
    return with_seals && seals < due->seal_files
               ? xstrdup("its save had not written its manifest or marker")
               : NULL;
}

bool save_can_spare(const struct save *save, const struct saved_file *file)
{
    const struct stored_file *stored = file->wrote->data;
    if (!save->acknowledged || file->place || !stored || !stored->readable)
        return false;
    unsigned inside = 0;
    VEC_EACH (other, &save->files)
        if (other->place && other->wrote->role == file->wrote->role && other->wrote->data)
            inside |= ((const struct stored_file *)other->wrote->data)->items;
    return !(stored->items & ~inside);
}

/* The plan's count of files can show that a save is unfinished, but never that it is intact. */
static char *find_flaw_in_contents(const struct save *save)
{
    char *flaw = save_find_unwritten(save, true);
    AUTO_FREE record_list needed = {0};
    for (const struct save *link = save; link && !flaw; link = link->parent) {
        VEC_EACH (file, &link->files) {
            const struct stored_file *stored = file->wrote->data;
            if (!flaw && stored && !stored->readable)
                flaw = xasprintf("%s was not written whole", file->wrote->name);
            if (!flaw && !save_can_spare(link, file))
                VEC_PUSH(&needed, file->wrote);
        }
    }
    flaw = flaw ? flaw : coverage_find_gap(save, &needed);
    return flaw;
}

void save_find_parent(const struct ledger *ledger, struct save *save, const struct record *wrote)
{
    const struct stored_file *delta = wrote->data;
    for (size_t i = save->index;
         delta && delta->parent_sequence >= 0 && !save->parent && i-- > 0;) {
        const struct save *earlier = ledger->saves.items[i];
        VEC_EACH (file, &earlier->files) {
            const struct stored_file *stored = file->wrote->data;
            if (earlier->session == save->session && stored && stored->readable &&
                stored->sequence == delta->parent_sequence)
                save->parent = earlier;
        }
    }
}

void save_assess(struct save *save)
{
    AUTO_FREE char *flaw = find_flaw_in_contents(save);
    save->covers = !flaw;
}

static const struct saved_file *find_lost_file(const struct ledger *ledger, const struct save *save)
{
    VEC_EACH (file, &save->files)
        if (!find_file(ledger, save, file).found && !save_can_spare(save, file))
            return file;
    return NULL;
}

/* The save, or the nearest of its parents, that has lost a file; or NULL. */
static const struct save *find_broken_link(const struct ledger *ledger, const struct save *save)
{
    while (save && !find_lost_file(ledger, save))
        save = save->parent;
    return save;
}

bool save_is_intact(const struct ledger *ledger, const struct save *save)
{
    return save->covers && !find_broken_link(ledger, save);
}

static char *describe_loss(const struct ledger *ledger, const struct save *save)
{
    const struct saved_file *lost = find_lost_file(ledger, save);
    if (!save_has_remains(ledger, save))
        return xasprintf("nothing is left of %s/%s", save->dir, save->began->name);
    return lost->place ? xasprintf("%s/%s is gone or changed", save->dir, lost->place)
                       : xasprintf("what was written to %s is not under the checkpoint's name",
                                   lost->wrote->name);
}

char *save_find_flaw(const struct ledger *ledger, const struct save *save)
{
    if (!save->covers)
        return find_flaw_in_contents(save);
    const struct save *broken = find_broken_link(ledger, save);
    if (!broken || broken == save)
        return broken ? describe_loss(ledger, save) : NULL;
    AUTO_FREE char *loss = describe_loss(ledger, broken);
    return xasprintf("it is a delta that needs %s, and %s", broken->began->name, loss);
}

bool save_has_remains(const struct ledger *ledger, const struct save *save)
{
    return find_file(ledger, save, NULL).found;
}

void save_fix_places(const struct ledger *ledger, struct save *save)
{
    VEC_EACH (file, &save->files) {
        struct file_search search = find_file(ledger, save, file);
        if (search.found && !file->place)
            file->place = tree_path(&ledger->disk.names, search.dir, search.slot);
    }
}

const struct save *ledger_latest(const struct ledger *ledger, struct save_filter filter)
{
    for (size_t i = ledger->saves.count; i-- > 0;) {
        const struct save *save = ledger->saves.items[i];
        if ((!filter.dir || strcmp(save->dir, filter.dir) == 0) &&
            (!filter.training || save->session->training == filter.training) &&
            (!filter.step || save->began->step == *filter.step) &&
            (!filter.acknowledged || save->acknowledged) &&
            (!filter.intact || save_is_intact(ledger, save)) &&
            (!filter.loadable || save->intact_at_restore || save_is_intact(ledger, save)))
            return save;
    }
    return NULL;
}
