#include "sim/history/file_versions.h"

#include <xxhash.h>

#include "sim/base/digest_map.h"
#include "sim/disk/crash.h"

/* What the replay knows of the version with the same index. */
struct version_progress {
    bool written, synced;
    uint64_t first_offset;
};

struct version_replay {
    const struct disk_log *log;
    file_versions *versions;
    VEC(struct version_progress) progress;
    struct digest_map by_path;     /* the last version that had the path */
    struct digest_map first_write; /* by node, for a file that was written before it had a name */
    bool filled_unnamed_folder;
    bool split;
};

static uint64_t key_of(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

static const char *path_of(const struct file_version *version)
{
    return version->names.items[version->names.count - 1].path;
}

static struct file_version *version_at(const struct version_replay *replay, const char *path)
{
    const size_t *index = digest_map_find(&replay->by_path, key_of(path));
    struct file_version *version = index ? &replay->versions->items[*index] : NULL;
    return version && version->remains && strcmp(path_of(version), path) == 0 ? version : NULL;
}

static void vacate(struct version_replay *replay, const char *path)
{
    struct file_version *version = version_at(replay, path);
    if (version)
        version->remains = false;
}

/* Takes over `name.path`. */
static void give_name(struct version_replay *replay, size_t index, struct version_name name)
{
    vacate(replay, name.path);
    digest_map_put(&replay->by_path, key_of(name.path), index);
    VEC_PUSH(&replay->versions->items[index].names, name);
    replay->versions->items[index].remains = true;
}

static struct file_version *begin(struct version_replay *replay, disk_node node, const char *path,
                                  size_t op, size_t folder_length)
{
    size_t index = replay->versions->count;
    *VEC_ADD(replay->versions) = (struct file_version){node, op, op};
    VEC_ADD(&replay->progress);
    give_name(replay, index, (struct version_name){xstrdup(path), op, folder_length});
    return &replay->versions->items[index];
}

static bool is_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/* A file that is new to the folder, which may have been written elsewhere. */
static void arrive(struct version_replay *replay, disk_node node, const char *path, size_t op,
                   size_t folder_length)
{
    struct file_version *version = begin(replay, node, path, op, folder_length);
    version->size = disk_size_after(replay->log, node, op);
    const size_t *written = digest_map_find(&replay->first_write, node);
    if (written)
        version->first_op = *written;
    replay->progress.items[replay->progress.count - 1].written = version->size > 0;
}

/* The log names none of the files of a folder that was built elsewhere, so ask for the state. */
static void arrive_in_folder(struct version_replay *replay, const char *folder, size_t op)
{
    struct disk_state state;
    disk_state_after(replay->log, op + 1, &state);
    VEC_EACH (entry, &state.entries)
        if (!S_ISDIR(entry->mode) && is_below(entry->path, folder))
            arrive(replay, entry->node, entry->path, op, strlen(folder));
    disk_state_free(&state);
}

static void create(struct version_replay *replay, const struct disk_op *op, size_t index)
{
    if (!op->path)
        replay->filled_unnamed_folder = true;
    else if (!disk_is_folder(replay->log, op->node))
        arrive(replay, op->node, op->path, index, 0);
    else if (replay->filled_unnamed_folder)
        arrive_in_folder(replay, op->path, index);
    replay->filled_unnamed_folder &= !op->path;
}

static void change(struct version_replay *replay, const struct disk_op *op, size_t index)
{
    if (!op->path) {
        if (!digest_map_find(&replay->first_write, op->node))
            digest_map_put(&replay->first_write, op->node, index);
        return;
    }
    struct file_version *version = version_at(replay, op->path);
    bool is_write = op->kind == DISK_WRITE, is_new = !version || version->node != op->node;
    if (!is_new) {
        const struct version_progress *so_far =
            &replay->progress.items[version - replay->versions->items];
        bool starts_over = so_far->synced || op->offset == so_far->first_offset;
        is_new = so_far->written && (is_write ? replay->split && starts_over : op->size == 0);
    }
    if (is_new)
        version = begin(replay, op->node, op->path, index, 0);
    struct version_progress *progress = &replay->progress.items[version - replay->versions->items];
    if (is_write && !progress->written)
        *progress = (struct version_progress){.written = true, .first_offset = op->offset};
    version->last_op = index;
    if (!is_write || op->offset + op->size > version->size)
        version->size = is_write ? op->offset + op->size : op->size;
}

typedef VEC(size_t) version_indexes;

/* Takes the versions at or below `path` out of the folder, and lists them. */
static version_indexes lift(struct version_replay *replay, const char *path, bool may_be_folder)
{
    version_indexes lifted = {0};
    const struct file_version *file = version_at(replay, path);
    if (file)
        VEC_PUSH(&lifted, file - replay->versions->items);
    for (size_t i = 0; !file && may_be_folder && i < replay->versions->count; i++)
        if (replay->versions->items[i].remains &&
            is_below(path_of(&replay->versions->items[i]), path))
            VEC_PUSH(&lifted, i);
    VEC_EACH (index, &lifted)
        replay->versions->items[*index].remains = false;
    return lifted;
}

static void put_down(struct version_replay *replay, version_indexes lifted, const char *from,
                     const char *to, size_t op)
{
    VEC_EACH (index, &lifted) {
        const char *rest = path_of(&replay->versions->items[*index]) + strlen(from);
        give_name(replay, *index,
                  (struct version_name){xasprintf("%s%s", to, rest), op, *rest ? strlen(to) : 0});
    }
    VEC_FREE(&lifted);
}

static void move(struct version_replay *replay, const struct disk_op *op, size_t index)
{
    bool exchange = op->kind == DISK_EXCHANGE;
    version_indexes moved = lift(replay, op->path, disk_is_folder(replay->log, op->node));
    if (op->kind == DISK_REMOVE) {
        VEC_FREE(&moved);
        return;
    }
    version_indexes displaced = lift(replay, op->new_path, exchange);
    put_down(replay, moved, op->path, op->new_path, index);
    if (exchange)
        put_down(replay, displaced, op->new_path, op->path, index);
    else
        VEC_FREE(&displaced);
}

void file_versions_find(struct op_range range, bool split, file_versions *versions)
{
    *versions = (file_versions){0};
    struct version_replay replay = {range.log, versions, .split = split};
    for (size_t index = range.first; index < range.end; index++) {
        const struct disk_op *op = disk_log_op(range.log, index);
        const struct file_version *version = op->path ? version_at(&replay, op->path) : NULL;
        if (op->kind == DISK_CREATE)
            create(&replay, op, index);
        else if (op->kind == DISK_WRITE || op->kind == DISK_TRUNCATE)
            change(&replay, op, index);
        else if (op->kind == DISK_SYNC && version)
            replay.progress.items[version - versions->items].synced = true;
        else if (op->path &&
                 (op->kind == DISK_REMOVE || op->kind == DISK_RENAME || op->kind == DISK_EXCHANGE))
            move(&replay, op, index);
    }
    VEC_FREE(&replay.progress);
    digest_map_free(&replay.by_path);
    digest_map_free(&replay.first_write);
}

void file_versions_free(file_versions *versions)
{
    VEC_EACH (version, versions) {
        VEC_EACH (name, &version->names) {
            free(name->path);
            free(name->actual);
        }
        VEC_FREE(&version->names);
    }
    VEC_FREE(versions);
}
