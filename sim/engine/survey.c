#include "sim/engine/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/protocol/catalog.h"
#include "sim/util/fs.h"

void survey_collect_records(struct supervisor *supervisor)
{
    for (struct link *item = stack_drain(&supervisor->world->records); item; item = item->next)
        VEC_PUSH(&supervisor->run->records, (const struct record *)item);
}

static int record_file(struct supervisor *supervisor, const char *path, const char *relative,
                       uint64_t inode)
{
    struct record record = {
        .kind = RECORD_FOUND, .role = HARNESS, .path = relative, .inode = inode};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int status = fd < 0 ? -1 : fs_digest(fd, &record.content);
    if (status < 0)
        error_format(supervisor->error, "cannot read %s: %s", path, strerror(errno));
    else
        agent_record(&supervisor->agent, record);
    if (fd >= 0)
        close(fd);
    return status;
}

static int record_tree(struct supervisor *supervisor, const char *relative)
{
    char *path = path_join(supervisor->world->folder, relative);
    strings names = {0};
    struct stat info;
    int status = lstat(path, &info) < 0
                     ? fail(supervisor->error, "cannot look at %s: %s", path, strerror(errno))
                 : S_ISDIR(info.st_mode) ? fs_list(path, &names, supervisor->error)
                                         : record_file(supervisor, path, relative, info.st_ino);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        char *inner = path_join(relative, names.items[i]);
        status = record_tree(supervisor, inner);
        free(inner);
    }
    strings_free(&names);
    free(path);
    return status;
}

int survey_files(struct supervisor *supervisor, bool scripted)
{
    if (supervisor->world->options.unobserved)
        return 0;
    if (record_tree(supervisor, ".") < 0)
        return -1;
    agent_record(&supervisor->agent,
                 (struct record){.kind = RECORD_SCANNED, .role = HARNESS, .number = scripted});
    return 0;
}

static void add_once(strings *list, char *text)
{
    VEC_EACH (known, list) {
        if (strcmp(*known, text) == 0) {
            free(text);
            return;
        }
    }
    VEC_PUSH(list, text);
}

void survey_roots(const struct world *world, strings *roots)
{
    if (world->launch->storage == STORAGE_SHARED) {
        VEC_PUSH(roots, xstrdup(world->folder));
        return;
    }
    /* A host that this launch does not use keeps its files. */
    for (int i = 0; i <= world->launch_index; i++)
        VEC_EACH (host, &world->scenario->launches.items[i].hosts)
            if (world->scenario->launches.items[i].storage == STORAGE_LOCAL)
                add_once(roots, path_join(world->folder, *host));
}

static bool makes(const struct record *record, const char *path)
{
    if (record->kind != RECORD_FILE || record->result < 0 ||
        (record->op != FILE_OP_CREATE && record->op != FILE_OP_MKDIR &&
         record->op != FILE_OP_RENAME))
        return false;
    const char *made = record->op == FILE_OP_RENAME ? record->name : record->path;
    return strncmp(made, path, strlen(path)) == 0;
}

/* A name that carries no step holds that of the last save which got as far as using it. */
static int64_t step_saved_as(const struct run *run, const char *dir, const char *name)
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

static int by_step(const void *left, const void *right)
{
    const struct stored_checkpoint *a = left;
    const struct stored_checkpoint *b = right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step)
                              : strverscmp(a->name, b->name);
}

int survey_checkpoints(struct supervisor *supervisor, const char *dir, stored_checkpoints *found)
{
    const struct layout *layout = &supervisor->world->launch->job.protocol.layout;
    strings roots = {0};
    strings entries = {0};
    strings names = {0};
    survey_roots(supervisor->world, &roots);
    survey_collect_records(supervisor);
    int status = 0;
    for (size_t i = 0; status == 0 && i < roots.count; i++) {
        char *path = path_join(roots.items[i], dir);
        struct stat info;
        if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
            status = fs_list(path, &entries, supervisor->error);
        free(path);
    }
    int64_t number;
    VEC_EACH (entry, &entries) {
        int length = layout_member(layout, *entry, &number);
        if (length > 0)
            add_once(&names, xstrndup(*entry, length));
    }
    VEC_EACH (name, &names) {
        layout_member(layout, *name, &number);
        VEC_PUSH(found, {xstrdup(*name), layout_counts_steps(layout)
                                             ? number
                                             : step_saved_as(supervisor->run, dir, *name)});
    }
    VEC_SORT(found, by_step);
    strings_free(&names);
    strings_free(&entries);
    strings_free(&roots);
    return status;
}

void stored_checkpoints_free(stored_checkpoints *found)
{
    VEC_EACH (checkpoint, found)
        free(checkpoint->name);
    VEC_FREE(found);
}
