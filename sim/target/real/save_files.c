/* Finds the files of one save on disk, for damage between launches. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "runtime/protocol/paths.h"
#include "sim/base/text.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/save_numbers.h"

struct made_save {
    const struct real_launch *launch;
    const struct real_save *save;
};

static bool saved_in(const struct real_launch *launch, const char *dir)
{
    return strcmp(launch->spec->job.checkpoint.dir, dir) == 0;
}

/* A folder in which no launch has saved has come by a move, so any launch's saves may be in it. */
static void list_saves(const struct live_launch *live, const char *dir, struct made_save **saves,
                       size_t *count)
{
    const struct real_launch *launches = live->run->real->launches.items;
    bool is_known = false;
    for (int i = 0; i < live->index; i++)
        is_known |= saved_in(&launches[i], dir);
    VEC(struct made_save) list = {0};
    for (int i = 0; i < live->index; i++)
        VEC_EACH (save, &launches[i].saves)
            if (!is_known || saved_in(&launches[i], dir))
                VEC_PUSH(&list, {&launches[i], save});
    *saves = list.items;
    *count = list.count;
}

/* The index of the last of the first `count` that has that number, or -1. */
static int find_numbered(const struct made_save *saves, int count, int64_t number)
{
    while (count-- > 0) {
        const struct real_launch *launch = saves[count].launch;
        if (launch->marks.items[saves[count].save - launch->saves.items].number == number)
            break;
    }
    return count;
}

/* The pattern may spell the name within the save, or the path from any of its folders on. */
static bool has_name(const char *glob, const struct save_file *file)
{
    for (const char *at = file->path; glob && at; at = strchr(at, '/'))
        if (fnmatch(glob, at += *at == '/', FNM_PATHNAME) == 0)
            return true;
    return !glob || fnmatch(glob, file->name, 0) == 0;
}

/* As a pointer file does, or a checkpoint that always has the same name. */
static bool belongs_to_later(const struct made_save *later, size_t count, const char *path,
                             const char *dir)
{
    for (size_t i = 0; i < count; i++)
        VEC_EACH (file, &later[i].save->files) {
            AUTO_FREE char *other = save_path_in(later[i].launch, file->path, dir);
            if (strcmp(other, path) == 0)
                return true;
        }
    return false;
}

/* The earlier file may be gone from the disk by now, so it is taken from the log. */
static int add_earlier(struct live_launch *live, const struct made_save *before, const char *name,
                       strings *earlier)
{
    char **path = VEC_ADD(earlier);
    for (size_t i = 0; before && i < before->save->files.count; i++) {
        const struct save_file *file = &before->save->files.items[i];
        if (strcmp(file->name, name) != 0)
            continue;
        *path = real_private_path(live->run->real->context, "earlier");
        return disk_content_write(before->launch->ops.log, file->node, file->after, *path,
                                  live->error);
    }
    return 0;
}

/* A save that is a folder goes as a whole. */
static char *folder_of_save(const struct live_launch *live, const struct made_save *made,
                            const char *dir)
{
    const struct save_layout *layout = &made->launch->baseline->layout;
    if (!made->save->label || !layout->series.items[layout->main].is_folder)
        return NULL;
    AUTO_FREE char *own = path_join(layout->folder, made->save->label);
    AUTO_FREE char *path = save_path_in(made->launch, own, dir);
    return path_join(live->run->folder, path);
}

/* A link that the job made may lead out of the run's folder, where nothing may be damaged. */
static bool is_within(const char *folder, const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, path_last_name(path) - path);
    AUTO_FREE char *real = realpath(parent, NULL), *inside = xasprintf("%s/", folder);
    struct stat info;
    return real && (strcmp(real, folder) == 0 || starts_with(real, inside)) &&
           lstat(path, &info) == 0;
}

int real_find_save_files(struct live_launch *live, const char *dir, int64_t save, const char *glob,
                         strings *paths, strings *earlier)
{
    AUTO_FREE struct made_save *saves = NULL;
    size_t count;
    list_saves(live, dir, &saves, &count);
    int index = find_numbered(saves, (int)count, save);
    if (!saves || index < 0)
        return 0;
    const struct made_save *made = &saves[index];
    int before = save > 1 ? find_numbered(saves, index, save - 1) : -1;
    VEC_EACH (file, &made->save->files) {
        AUTO_FREE char *path = save_path_in(made->launch, file->path, dir);
        AUTO_FREE char *real = path_join(live->run->folder, path);
        if (!has_name(glob, file) || !is_within(live->run->folder, real) ||
            belongs_to_later(made + 1, count - index - 1, path, dir))
            continue;
        VEC_PUSH(paths, xstrdup(real));
        if (add_earlier(live, before < 0 ? NULL : &saves[before], file->name, earlier) < 0)
            return -1;
    }
    AUTO_FREE char *folder = glob || paths->count == 0 ? NULL : folder_of_save(live, made, dir);
    if (folder && is_within(live->run->folder, folder))
        VEC_PUSH(paths, xstrdup(folder));
    return 1;
}
