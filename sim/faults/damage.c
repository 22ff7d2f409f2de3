/* Damage to the files of one checkpoint, between launches. */
#include <fcntl.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/faults/descriptor.h"

struct damage_settings {
    enum { DAMAGE_REMOVE, DAMAGE_TRUNCATE, DAMAGE_CORRUPT, DAMAGE_STALE } kind;
    char *dir;
    int64_t checkpoint; /* its step, or -1 */
    int64_t save;       /* or -1 */
    int64_t shard;      /* -1 if `file` is given, or the whole checkpoint is removed */
    char *file;
    int64_t offset; /* -1 lets the seed choose */
};
#define SETTINGS_TYPE struct damage_settings

static const struct key damage_keys[] = {
    {"damage", &key_choice, OWN(kind), NULL,
     "stale puts the same file of the checkpoint before in its place",
     CHOICES("remove", "truncate", "corrupt", "stale"), .required = true},
    DIR_KEY,
    {"checkpoint", &key_integer, OWN(checkpoint), "null", "its step", 0, INT64_MAX,
     .nullable = true},
    {"save", &key_integer, OWN(save), "null", "in place of checkpoint: the save's number, from 1",
     1, MAX_STEPS, .nullable = true},
    {"shard", &key_integer, OWN(shard), "null",
     "the shard's number, or with job a file's, from the largest; remove without shard or file "
     "takes the whole checkpoint",
     0, MAX_ROLES - 1, .nullable = true},
    {"file", &key_template, OWN(file), NULL,
     "in place of shard, as in {checkpoint}/manifest.json; with save, a pattern such as shard-1.*",
     .nullable = true},
    {"offset", &key_size, OWN(offset), "null",
     "where to truncate or corrupt; null lets the seed pick", .nullable = true},
    OPTIONAL_KEY,
    {0},
};

static int finish_damage(struct binder *binder, const struct node *node, void *target)
{
    const struct damage_settings *damage = SETTINGS(target);
    if (binds_real_job(binder) && damage->checkpoint >= 0)
        return reject(binder, node_near(node, "checkpoint"),
                      "a real job's files are named by 'save' and 'file', as in "
                      "{damage: remove, save: 2, file: \"shard-1.*\"}");
    if ((damage->checkpoint < 0) == (damage->save < 0))
        return reject(binder, node, "damage needs 'checkpoint' or 'save', and not both");
    if (!binds_real_job(binder) && damage->save >= 0 && damage->shard >= 0)
        return reject(binder, node_near(node, "shard"), "with 'save', name the shard by 'file'");
    if (damage->shard >= 0 && damage->file)
        return reject(binder, node, "damage takes 'shard' or 'file', not both");
    if (damage->shard < 0 && !damage->file && damage->kind != DAMAGE_REMOVE)
        return reject(binder, node, "this damage needs 'shard' or 'file'");
    if (damage->offset >= 0 && damage->kind != DAMAGE_TRUNCATE && damage->kind != DAMAGE_CORRUPT)
        return reject(binder, node_near(node, "offset"), "offset goes with truncate or corrupt");
    return 0;
}

/* Returns 1 if the bytes were changed, 0 if not, or -1. */
static int alter(const struct damage_settings *damage, struct storage_change *change,
                 struct buffer *bytes, const char *earlier_path, struct error *error)
{
    if (damage->kind == DAMAGE_STALE) {
        change->obstacle = "no earlier checkpoint has that file";
        bytes->size = 0;
        return !earlier_path ? 0 : fs_read(earlier_path, SIZE_MAX - 1, bytes, error) < 0 ? -1 : 1;
    }
    size_t offset =
        damage->offset >= 0 ? (size_t)damage->offset : rng_below(&change->rng, bytes->size);
    change->obstacle = "the file is too short";
    if (offset >= bytes->size)
        return 0;
    if (damage->kind == DAMAGE_TRUNCATE)
        bytes->size = offset;
    else
        bytes->data[offset] = (char)(bytes->data[offset] ^ 1 << rng_below(&change->rng, 8));
    return 1;
}

static int rewrite(const struct damage_settings *damage, struct storage_change *change,
                   const char *path, const char *earlier_path, struct error *error)
{
    AUTO(buffer_free) struct buffer bytes = {0};
    int changed = fs_read(path, SIZE_MAX - 1, &bytes, error) < 0
                      ? -1
                      : alter(damage, change, &bytes, earlier_path, error);
    /* A real job may have linked a file of the user's into its checkpoint. */
    struct stat info;
    if (changed > 0 && vfs_lstat(path, &info) == 0 &&
        (S_ISLNK(info.st_mode) || info.st_nlink > 1) && fs_remove_tree(path, error) < 0)
        return -1;
    if (changed > 0 && fs_write(path, buffer_text(&bytes), bytes.size, error) < 0)
        changed = -1;
    return changed;
}

/* File times stay as they were, as after silent decay, so that the real clock never shows. */
static int damage_file(struct live_launch *live, const struct fault *fault,
                       struct storage_change *change, const char *path, const char *earlier_path)
{
    bool removes = SETTINGS(fault)->kind == DAMAGE_REMOVE;
    AUTO_FREE char *dated = removes ? xstrndup(path, path_last_name(path) - path) : xstrdup(path);
    struct stat before;
    int changed = 0;
    if (vfs_stat(dated, &before) < 0)
        changed = fs_cannot(live->error, "look at", dated);
    else if (removes)
        changed = fs_remove_tree(path, live->error) < 0 ? -1 : 1;
    else if (S_ISREG(before.st_mode))
        changed = rewrite(SETTINGS(fault), change, path, earlier_path, live->error);
    if (changed > 0 &&
        vfs_utimensat(AT_FDCWD, dated, (struct timespec[]){before.st_atim, before.st_mtim}, 0) < 0)
        changed = fs_cannot(live->error, "date", dated);
    if (changed > 0)
        fault_record_damage(live, fault, change, path);
    return changed < 0 ? -1 : 0;
}

/* Nothing says which of a real job's files are shards, but they are the largest. */
static int keep_nth_largest(int64_t nth, strings *paths, strings *earlier, struct error *error)
{
    AUTO_FREE off_t *sizes = xcalloc(paths->count + 1, sizeof *sizes);
    for (size_t i = 0; i < paths->count; i++) {
        struct stat info;
        if (vfs_lstat(paths->items[i], &info) < 0)
            return fs_cannot(error, "look at", paths->items[i]);
        sizes[i] = info.st_size;
    }
    strings chosen = {0}, chosen_earlier = {0};
    for (size_t i = 0; i < paths->count; i++) {
        int64_t rank = 0;
        for (size_t other = 0; other < paths->count; other++)
            rank += sizes[other] > sizes[i] || (sizes[other] == sizes[i] && other < i);
        if (rank == nth)
            VEC_PUSH(&chosen, xstrdup(paths->items[i]));
        if (rank == nth && i < earlier->count && earlier->items[i])
            VEC_PUSH(&chosen_earlier, xstrdup(earlier->items[i]));
    }
    strings_free(paths);
    strings_free(earlier);
    *paths = chosen;
    *earlier = chosen_earlier;
    return 0;
}

static int find_by_save(struct live_launch *live, const struct damage_settings *damage,
                        const char *dir, struct storage_change *change, strings *paths,
                        strings *earlier)
{
    change->obstacle = "this job's saves have no numbers";
    if (!live->target->find_save_files)
        return 0;
    const char *glob = damage->shard >= 0 ? "*" : damage->file;
    int found = live->target->find_save_files(live, dir, damage->save, glob, paths, earlier);
    if (found > 0 && damage->shard >= 0 &&
        keep_nth_largest(damage->shard, paths, earlier, live->error) < 0)
        return -1;
    change->obstacle = found ? "that save has no such file" : "there is no save of that number";
    return found < 0 ? -1 : 0;
}

static int find_by_step(struct live_launch *live, const struct damage_settings *damage,
                        const char *dir, struct storage_change *change, strings *paths,
                        strings *earlier)
{
    const char *name = NULL, *earlier_name = NULL;
    AUTO(stored_checkpoints_free) stored_checkpoints stored = {0};
    int status = live->target->list_checkpoints(live, dir, &stored);
    VEC_EACH (checkpoint, &stored) {
        if (checkpoint->step < damage->checkpoint)
            earlier_name = checkpoint->name;
        else if (checkpoint->step == damage->checkpoint)
            name = checkpoint->name;
    }
    if (status == 0 && name) {
        change->obstacle = "that checkpoint has no such file";
        status = live->target->find_files(live, dir, name, damage->file, damage->shard, paths);
    }
    if (status == 0 && name && earlier_name)
        status =
            live->target->find_files(live, dir, earlier_name, damage->file, damage->shard, earlier);
    return status;
}

static int apply(struct live_launch *live, const struct fault *fault, struct storage_change *change)
{
    const struct damage_settings *damage = SETTINGS(fault);
    const char *dir = damage->dir ?: live->spec->job.checkpoint.dir;
    strings paths = {0}, earlier = {0};
    int status = (damage->save >= 0 ? find_by_save : find_by_step)(live, damage, dir, change,
                                                                   &paths, &earlier);
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = damage_file(live, fault, change, paths.items[i],
                             i < earlier.count ? earlier.items[i] : NULL);
    strings_free(&earlier);
    strings_free(&paths);
    return status;
}

FAULT_TYPE(damage) = {
    {"damage", damage_keys, finish_damage},
    "there is no checkpoint of that step",
    .search = {17, FAMILY_DAMAGE, 2,
               "{damage: <remove|truncate|corrupt|stale>, checkpoint: $saved, shard: $shard}",
               SWEEP_FILES},
    .apply = apply,
};
