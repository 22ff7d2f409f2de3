#include "sim/target/real/save_numbers.h"

#include "sim/base/text.h"

/* A save that is one file for each rank takes its label from whichever rank was last. */
static bool same_label(const struct real_save *whole, const struct real_save *other)
{
    if (!whole->label || !other->label)
        return false;
    AUTO_FREE char *ending = xasprintf("/%s", other->label);
    VEC_EACH (file, &whole->files)
        if (ends_with(file->path, ending) || strcmp(file->path, other->label) == 0)
            return true;
    return strcmp(whole->label, other->label) == 0;
}

bool labels_tell_saves(const struct real_baseline *baseline)
{
    const real_saves *first = &baseline->first.saves, *second = &baseline->second.saves;
    for (size_t i = 0; i < first->count; i++) {
        if (i < second->count && !same_label(&first->items[i], &second->items[i]))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (same_label(&first->items[earlier], &first->items[i]))
                return false;
    }
    return first->count > 0;
}

char *save_path_in(const struct real_launch *launch, const char *path, const char *dir)
{
    const char *own = launch->spec->job.checkpoint.dir, *slash = strchr(path, '/');
    int host = launch->spec->storage == STORAGE_LOCAL && slash ? (int)(slash + 1 - path) : 0;
    const char *rest = path + host + strlen(own);
    if (strncmp(path + host, own, strlen(own)) != 0 || *rest != '/')
        return xstrdup(path);
    return xasprintf("%.*s%s%s", host, path, dir, rest);
}

static bool has_file(const struct real_launch *launch, const struct real_save *save,
                     const char *path, const char *dir)
{
    VEC_EACH (file, &save->files) {
        AUTO_FREE char *now = save_path_in(launch, file->path, dir);
        if (strcmp(now, path) == 0)
            return true;
    }
    return false;
}

/* A save that has no number, such as one made on SIGTERM, counts as the one before it. */
static int number_of_path(const struct real_launch *earlier, size_t count, const char *path,
                          const char *dir)
{
    bool found = false;
    for (const struct real_launch *launch = earlier + count; launch-- > earlier;)
        for (size_t i = launch->saves.count; i-- > 0;) {
            found = found || has_file(launch, &launch->saves.items[i], path, dir);
            if (found && launch->marks.items[i].number > 0)
                return launch->marks.items[i].number;
        }
    return found ? 0 : -1;
}

int save_number_resumed(const struct real_launch *launch, const struct real_launch *earlier,
                        size_t earlier_count)
{
    int number = -1;
    for (size_t i = launch->read.count; number < 0 && i-- > 0;)
        number = number_of_path(earlier, earlier_count, launch->read.items[i],
                                launch->spec->job.checkpoint.dir);
    return number < 0 ? 0 : number;
}

int save_number(const struct real_launch *launch, size_t index, int resumed)
{
    const struct real_baseline *baseline = launch->baseline;
    if (!baseline || !labels_tell_saves(baseline))
        return resumed + (int)index + 1;
    for (size_t i = 0; i < baseline->first.saves.count; i++)
        if (same_label(&baseline->first.saves.items[i], &launch->saves.items[index]))
            return (int)i + 1;
    return 0;
}
