/* Finds checkpoints and their files in storage, by the layout of the launch's protocol. */
#include <fnmatch.h>

#include "runtime/protocol/catalog.h"
#include "sim/base/fs.h"
#include "sim/base/memory_fs.h"
#include "sim/base/vfs.h"
#include "sim/history/save_numbers.h"
#include "sim/target/simulated/memory_files.h"
#include "sim/target/simulated/simulated.h"

/* Appends the real path of all that fits the template in `dir`, under each of the roots. */
static int match_paths(const strings *roots, const char *dir, const char *template,
                       const struct fields *fields, strings *paths, struct error *error)
{
    VEC_EACH (root, roots) {
        bool in_memory = memory_fs_has(AT_FDCWD, *root);
        AUTO_CLOSE int folder = in_memory ? vfs_open(*root, O_DIRECTORY, 0) : -1;
        struct files *files = folder >= 0
                                  ? memory_files_create(folder)
                                  : files_create(*root, &(struct io_options){IO_PREAD}, error);
        if (!files)
            return -1;
        AUTO(matches_free) matches found = {0};
        int result = path_match(files, dir, template, fields, &found);
        VEC_EACH (match, &found)
            VEC_PUSH(paths, path_join(*root, match->path));
        if (in_memory)
            free(files);
        else
            files_destroy(files);
        if (result < 0)
            return fail_errno(error, -result, "cannot list %s", dir);
    }
    return 0;
}

/* Returns the last save of that name that wrote a state file with this content, or NULL. */
static const struct record *find_save(const struct run *run, const char *name, uint64_t content)
{
    const struct record *wrote = NULL;
    for (size_t i = run->records.count; i-- > 0;) {
        const struct record *record = run->records.items[i];
        if (!wrote && record->kind == EVENT_WROTE && record->part != PART_SEAL &&
            record->content == content)
            wrote = record;
        if (!wrote || record->kind != EVENT_SAVING || !record_same_plan(record, wrote))
            continue;
        if (strcmp(record->name, name) == 0)
            return record;
        wrote = NULL;
    }
    return NULL;
}

/* Finds the newest save with a whole shard in place. A job with more ps may have left older. */
static int find_by_content(const struct live_launch *live, const strings *roots, const char *dir,
                           const char *name, const struct record **newest)
{
    const struct layout *layout = &live->spec->job.protocol.layout;
    if (!layout->shard || live->options->unobserved)
        return 0;
    struct fields fields = layout_fields(layout, name);
    AUTO(strings_free) strings shards = {0};
    int status = match_paths(roots, dir, layout->shard, &fields, &shards, live->error);
    for (size_t i = 0; status == 0 && i < shards.count; i++) {
        struct stat info;
        uint64_t content;
        if (vfs_stat(shards.items[i], &info) < 0 || !S_ISREG(info.st_mode))
            continue;
        status = fs_digest_path(shards.items[i], &content, live->error);
        const struct record *save = status < 0 ? NULL : find_save(live->run, name, content);
        if (save && (!*newest || save->time > (*newest)->time))
            *newest = save;
    }
    return status;
}

/* Whether the record makes the path or a part of it: `a.index` is a part of `a`, `a1` is not. */
static bool makes(const struct record *record, const char *path)
{
    if (record->kind != RECORD_FILE || record->result < 0 ||
        (record->op != FILE_OP_CREATE && record->op != FILE_OP_MKDIR &&
         record->op != FILE_OP_RENAME))
        return false;
    const char *made = record->op == FILE_OP_RENAME ? record->name : record->path;
    return strncmp(made, path, strlen(path)) == 0 && strchr("/.-", made[strlen(path)]);
}

/* Returns the step of the last save that got as far as using the name, or -1. */
static int64_t find_by_history(const struct run *run, const char *dir, const char *name)
{
    int64_t elsewhere = -1; /* the folder may have been moved since */
    int64_t here = -1;
    AUTO_FREE char *path = path_join(dir, name);
    bool used = false;
    for (size_t i = run->records.count; here < 0 && i-- > 0;) {
        const struct record *record = run->records.items[i];
        used |= makes(record, path);
        if (record->kind != EVENT_SAVING || strcmp(record->name, name) != 0)
            continue;
        if (strcmp(record->path, dir) != 0)
            elsewhere = elsewhere < 0 ? record->step : elsewhere;
        else if (used)
            here = record->step;
    }
    return here < 0 ? elsewhere : here;
}

/*
 * Finds the step of a checkpoint whose name carries none, such as `latest`. Its content is asked
 * first, because an unfinished save may lie beside it and a power loss may undo a rename.
 */
static int find_step(const struct live_launch *live, const strings *roots, const char *dir,
                     const char *name, int64_t *step)
{
    const struct record *save = NULL;
    if (find_by_content(live, roots, dir, name, &save) < 0)
        return -1;
    *step = save ? save->step : find_by_history(live->run, dir, name);
    return 0;
}

static int by_step(const void *left, const void *right)
{
    const struct stored_checkpoint *a = left;
    const struct stored_checkpoint *b = right;
    return COMPARE(a->step, b->step) ?: strverscmp(a->name, b->name);
}

int checkpoints_list(struct live_launch *live, const char *dir, stored_checkpoints *found)
{
    const struct layout *layout = &live->spec->job.protocol.layout;
    AUTO(strings_free) strings roots = {0};
    AUTO(strings_free) strings entries = {0};
    launch_roots_with(live, dir, &roots);
    history_collect(live);
    int status = 0;
    for (size_t i = 0; status == 0 && i < roots.count; i++) {
        AUTO_FREE char *path = path_join(roots.items[i], dir);
        status = fs_list(path, &entries, live->error);
    }
    VEC_EACH (entry, &entries) {
        int64_t step;
        int length = layout_member(layout, *entry, &step);
        bool is_new = length > 0;
        VEC_EACH (known, found)
            is_new = is_new && (strncmp(known->name, *entry, length) != 0 || known->name[length]);
        if (!is_new)
            continue;
        char *name = xstrndup(*entry, length);
        if (status == 0 && !layout_counts_steps(layout))
            status = find_step(live, &roots, dir, name, &step);
        VEC_PUSH(found, {name, step});
    }
    VEC_SORT(found, by_step);
    return status;
}

int checkpoints_find_files(struct live_launch *live, const char *dir, const char *checkpoint,
                           const char *file, int64_t shard, strings *paths)
{
    const struct layout *layout = &live->spec->job.protocol.layout;
    const char *template = file ? file : shard >= 0 ? layout->shard : "{any}";
    struct fields fields = layout_fields(layout, checkpoint);
    fields.shard = shard;
    AUTO(strings_free) strings roots = {0};
    AUTO(strings_free) strings found = {0};
    launch_roots_with(live, dir, &roots);
    int status = template ? match_paths(&roots, dir, template, &fields, &found, live->error) : 0;
    VEC_EACH (path, &found) {
        int64_t number;
        const char *entry = path_last_name(*path);
        if (file || shard >= 0 ||
            (layout_member(layout, entry, &number) == (int)strlen(checkpoint) &&
             strncmp(entry, checkpoint, strlen(checkpoint)) == 0))
            VEC_PUSH(paths, xstrdup(*path));
    }
    return status;
}

/* Appends the file, or those below the folder, whose own name or whose end from `name` matches. */
static int gather(const char *path, size_t name, const char *glob, strings *paths,
                  struct error *error)
{
    struct stat info;
    if (vfs_lstat(path, &info) < 0)
        return fs_cannot(error, "look at", path);
    if (!S_ISDIR(info.st_mode)) {
        bool fits = false;
        for (const char *at = path + name; *at; at++)
            fits |= (at == path + name || at[-1] == '/') && fnmatch(glob, at, 0) == 0;
        if (fits)
            VEC_PUSH(paths, xstrdup(path));
        return 0;
    }
    AUTO(strings_free) strings children = {0};
    int status = fs_list(path, &children, error);
    for (size_t i = 0; status == 0 && i < children.count; i++) {
        AUTO_FREE char *child = path_join(path, children.items[i]);
        status = gather(child, name, glob, paths, error);
    }
    return status;
}

/* The step of the latest save with that number, or -1. */
static int64_t step_of_save(const struct run *run, int64_t save)
{
    for (size_t i = run->records.count; i-- > 0;) {
        const struct record *record = run->records.items[i];
        if (record->kind == EVENT_SAVING && !record->second_job &&
            save_number_at(run->scenario, record->launch, record->step) == save)
            return record->step;
    }
    return -1;
}

/* What the earlier checkpoint has under the name that `path` has from `start` on, or NULL. */
static char *find_earlier(const char *path, size_t start, const char *name, const char *earlier)
{
    char *other = xasprintf("%.*s%s%s", (int)start, path, earlier, path + start + strlen(name));
    struct stat info;
    if (vfs_stat(other, &info) == 0)
        return other;
    free(other);
    return NULL;
}

int checkpoints_find_save_files(struct live_launch *live, const char *dir, int64_t save,
                                const char *glob, strings *paths, strings *earlier)
{
    AUTO(stored_checkpoints_free) stored_checkpoints stored = {0};
    if (checkpoints_list(live, dir, &stored) < 0)
        return -1;
    int64_t step = step_of_save(live->run, save);
    const char *name = NULL, *before = NULL;
    VEC_EACH (checkpoint, &stored) {
        if (checkpoint->step < step)
            before = checkpoint->name;
        else if (checkpoint->step == step && step >= 0)
            name = checkpoint->name;
    }
    if (!name)
        return 0;
    AUTO(strings_free) strings members = {0};
    if (checkpoints_find_files(live, dir, name, NULL, -1, glob ? &members : paths) < 0)
        return -1;
    VEC_EACH (member, &members) {
        size_t start = path_last_name(*member) - *member;
        if (gather(*member, start, glob, paths, live->error) < 0)
            return -1;
        while (earlier->count < paths->count) {
            char *other =
                before ? find_earlier(paths->items[earlier->count], start, name, before) : NULL;
            VEC_PUSH(earlier, other);
        }
    }
    return 1;
}
