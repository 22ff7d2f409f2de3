#include "sim/target/simulated/survey.h"

#include <errno.h>
#include <sys/stat.h>

#include "runtime/protocol/catalog.h"
#include "sim/base/fs.h"
#include "sim/target/simulated/saved_step.h"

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
    if (fs_digest_path(path, &record.content, supervisor->error) < 0)
        return -1;
    agent_record(&supervisor->agent, record);
    return 0;
}

static int record_tree(struct supervisor *supervisor, const char *relative)
{
    char *path = path_join(supervisor->world->folder, relative);
    strings names = {0};
    struct stat info;
    int status = lstat(path, &info) < 0
                     ? fail_errno(supervisor->error, errno, "cannot look at %s", path)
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
                 (struct record){.kind = RECORD_SCANNED, .role = HARNESS, .scripted = scripted});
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

int survey_match(const strings *roots, const char *dir, const char *template,
                 const struct fields *fields, strings *paths, struct error *error)
{
    VEC_EACH (root, roots) {
        struct files *files = files_create(*root, &(struct io_options){IO_PREAD}, error);
        if (!files)
            return -1;
        matches found = {0};
        int result = path_match(files, dir, template, fields, &found);
        VEC_EACH (match, &found)
            VEC_PUSH(paths, path_join(*root, match->path));
        matches_free(&found);
        files_destroy(files);
        if (result < 0)
            return fail_errno(error, -result, "cannot list %s", dir);
    }
    return 0;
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
        if (status == 0 && !layout_counts_steps(layout))
            status = saved_step_find(supervisor, &roots, dir, *name, &number);
        VEC_PUSH(found, {xstrdup(*name), number});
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
