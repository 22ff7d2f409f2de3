#include <inttypes.h>

#include "runtime/protocol/catalog.h"
#include "sim/check/ledger.h"
#include "sim/history/pieces.h"

void files_free(disk_files *files)
{
    VEC_EACH (file, files)
        free(file->path);
    VEC_FREE(files);
}

/* What follows `folder` in the path: "" for the folder itself, or NULL if it is not within. */
static const char *below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, ".") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (length > 0 && path[length] && path[length] != '/'))
        return NULL;
    return path + length + (length > 0 && path[length]);
}

static bool drop(struct ledger *ledger, const char *path)
{
    size_t before = ledger->disk.count;
    for (size_t i = before; i-- > 0;) {
        if (below(ledger->disk.items[i].path, path)) {
            free(ledger->disk.items[i].path);
            VEC_REMOVE(&ledger->disk, i);
        }
    }
    return ledger->disk.count < before;
}

static void move(struct ledger *ledger, const struct record *record, const char *from)
{
    char *to = path_join(record->host ? record->host : ".", record->name);
    if (strcmp(from, to) != 0)
        drop(ledger, to);
    VEC_EACH (file, &ledger->disk) {
        const char *rest = below(file->path, from);
        if (!rest)
            continue;
        char *moved = path_join(to, *rest ? rest : ".");
        free(file->path);
        file->path = moved;
    }
    VEC_EACH (save, &ledger->saves) {
        const char *rest = below((*save)->dir, record->path);
        if (rest)
            (*save)->dir = *VEC_ADD(&ledger->moved_dirs) =
                path_join(record->name, *rest ? rest : ".");
    }
    free(to);
}

static bool take_operation(struct ledger *ledger, const struct record *record)
{
    /* A write that failed may still have changed the file. */
    if (record->op == FILE_OP_WRITE) {
        VEC_EACH (file, &ledger->disk)
            if (file->inode == record->inode)
                file->content = record->content;
        return true;
    }
    if (record->result < 0 || (record->op != FILE_OP_CREATE && record->op != FILE_OP_RENAME &&
                               record->op != FILE_OP_UNLINK))
        return false;
    char *path = path_join(record->host ? record->host : ".", record->path);
    bool changed = record->op == FILE_OP_RENAME || drop(ledger, path);
    if (record->op == FILE_OP_RENAME)
        move(ledger, record, path);
    if (record->op == FILE_OP_CREATE)
        VEC_PUSH(&ledger->disk, {xstrdup(path), record->inode});
    free(path);
    return changed;
}

bool files_take(struct ledger *ledger, const struct record *record)
{
    if (record->kind == RECORD_FILE)
        return take_operation(ledger, record);
    if (record->kind == RECORD_FOUND) {
        VEC_PUSH(&ledger->found, {xstrdup(record->path), record->inode, record->content});
        return false;
    }
    files_free(&ledger->disk);
    ledger->disk = ledger->found;
    ledger->found = (disk_files){0};
    return true;
}

/* The file's path within the save's folder, on any host, if it lies under the save's name. */
static const char *place_in(const struct ledger *ledger, const struct save *save, const char *path)
{
    const char *place = below(path, save->dir);
    const char *after_host = strchr(path, '/');
    if (!place && ledger->hosts && after_host)
        place = below(after_host + 1, save->dir);
    size_t length = strlen(save->began->name);
    if (!place || strncmp(place, save->began->name, length) != 0)
        return NULL;
    bool prefix = save->session->job->protocol.layout.kind == LAYOUT_PREFIX;
    return strchr(prefix ? "/.-" : "/", place[length]) ? place : NULL;
}

static const char *find_file(const struct ledger *ledger, const struct save *save,
                             const struct saved_file *file)
{
    const struct record *wrote = file->wrote;
    const char *draft =
        strcmp(wrote->path, wrote->name) == 0 ? NULL : below(wrote->path, save->began->path);
    for (size_t i = ledger->disk.count; i-- > 0;) {
        const struct disk_file *candidate = &ledger->disk.items[i];
        const char *place =
            candidate->content == wrote->content ? place_in(ledger, save, candidate->path) : NULL;
        if (place && (!draft || strcmp(place, draft) != 0) &&
            (!file->place || strcmp(place, file->place) == 0))
            return place;
    }
    return NULL;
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
    record_list needed = {0};
    VEC_EACH (file, &save->files) {
        const struct stored_file *stored = file->wrote->data;
        if (!flaw && stored && !stored->readable)
            flaw = xasprintf("%s was not written whole", file->wrote->name);
        if (!flaw && !save_can_spare(save, file))
            VEC_PUSH(&needed, file->wrote);
    }
    flaw = flaw ? flaw : coverage_find_gap(save, &needed);
    VEC_FREE(&needed);
    return flaw;
}

void save_assess(struct save *save)
{
    char *flaw = find_flaw_in_contents(save);
    save->covers = !flaw;
    free(flaw);
}

static const struct saved_file *find_lost_file(const struct ledger *ledger, const struct save *save)
{
    VEC_EACH (file, &save->files)
        if (!find_file(ledger, save, file) && !save_can_spare(save, file))
            return file;
    return NULL;
}

bool save_is_intact(const struct ledger *ledger, const struct save *save)
{
    return save->covers && !find_lost_file(ledger, save);
}

char *save_find_flaw(const struct ledger *ledger, const struct save *save)
{
    if (!save->covers)
        return find_flaw_in_contents(save);
    const struct saved_file *lost = find_lost_file(ledger, save);
    if (!lost)
        return NULL;
    if (!save_has_remains(ledger, save))
        return xasprintf("nothing is left of %s/%s", save->dir, save->began->name);
    return lost->place ? xasprintf("%s/%s is gone or changed", save->dir, lost->place)
                       : xasprintf("what was written to %s is not under the checkpoint's name",
                                   lost->wrote->name);
}

bool save_has_remains(const struct ledger *ledger, const struct save *save)
{
    VEC_EACH (file, &ledger->disk)
        if (place_in(ledger, save, file->path))
            return true;
    return false;
}

void save_fix_places(const struct ledger *ledger, struct save *save)
{
    VEC_EACH (file, &save->files) {
        const char *place = file->place ? NULL : find_file(ledger, save, file);
        if (place)
            file->place = xstrdup(place);
    }
}

const struct save *ledger_latest(const struct ledger *ledger, struct save_filter filter)
{
    for (size_t i = ledger->saves.count; i-- > 0;) {
        const struct save *save = ledger->saves.items[i];
        if ((!filter.dir || strcmp(save->dir, filter.dir) == 0) &&
            (!filter.history || save->session->history == filter.history) &&
            (!filter.step || save->began->step == *filter.step) &&
            (!filter.acknowledged || save->acknowledged) &&
            (!filter.intact || save_is_intact(ledger, save)) &&
            (!filter.loadable || save->intact_at_restore || save_is_intact(ledger, save)))
            return save;
    }
    return NULL;
}
