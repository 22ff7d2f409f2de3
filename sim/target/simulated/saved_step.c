#include "sim/target/simulated/saved_step.h"

#include <sys/stat.h>

#include "runtime/protocol/catalog.h"
#include "sim/base/fs.h"
#include "sim/target/simulated/survey.h"

/* The last save under that name to write a state file of exactly this content, or NULL. */
static const struct record *find_author(const struct run *run, const char *name, uint64_t content)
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

/* The newest save of which a whole shard is in place. Older ones are left over from more ps. */
static int find_by_content(const struct supervisor *supervisor, const strings *roots,
                           const char *dir, const char *name, const struct record **newest)
{
    const struct layout *layout = &supervisor->world->launch->job.protocol.layout;
    if (!layout->shard || supervisor->world->options.unobserved)
        return 0;
    struct fields fields = layout_fields(layout, name);
    strings shards = {0};
    int status = survey_match(roots, dir, layout->shard, &fields, &shards, supervisor->error);
    for (size_t i = 0; status == 0 && i < shards.count; i++) {
        struct stat info;
        uint64_t content;
        if (stat(shards.items[i], &info) < 0 || !S_ISREG(info.st_mode))
            continue;
        status = fs_digest_path(shards.items[i], &content, supervisor->error);
        const struct record *save = status < 0 ? NULL : find_author(supervisor->run, name, content);
        if (save && (!*newest || save->time > (*newest)->time))
            *newest = save;
    }
    strings_free(&shards);
    return status;
}

/* The path itself, or what lies in it or belongs to it: `a.index` does to `a`, `a1` does not. */
static bool makes(const struct record *record, const char *path)
{
    if (record->kind != RECORD_FILE || record->result < 0 ||
        (record->op != FILE_OP_CREATE && record->op != FILE_OP_MKDIR &&
         record->op != FILE_OP_RENAME))
        return false;
    const char *made = record->op == FILE_OP_RENAME ? record->name : record->path;
    return strncmp(made, path, strlen(path)) == 0 && strchr("/.-", made[strlen(path)]);
}

/* The last save that got as far as using the name. */
static int64_t find_by_history(const struct run *run, const char *dir, const char *name)
{
    int64_t elsewhere = -1; /* the folder may have been moved since */
    int64_t here = -1;
    char *path = path_join(dir, name);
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
    free(path);
    return here < 0 ? elsewhere : here;
}

/* The bytes come first: a draft may lie beside them, and a power loss may undo a rename. */
int saved_step_find(const struct supervisor *supervisor, const strings *roots, const char *dir,
                    const char *name, int64_t *step)
{
    const struct record *save = NULL;
    if (find_by_content(supervisor, roots, dir, name, &save) < 0)
        return -1;
    *step = save ? save->step : find_by_history(supervisor->run, dir, name);
    return 0;
}
