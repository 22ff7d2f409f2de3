#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/faults/descriptor.h"

#define YEAR (SECOND * 86400 * 365)

enum file_times { FILE_TIMES_EQUAL, FILE_TIMES_REVERSED, FILE_TIMES_FUTURE };

struct file_times_settings {
    enum file_times times;
    char *dir;
};
#define SETTINGS_TYPE struct file_times_settings

static const struct key file_times_keys[] = {
    {"file_times", &key_choice, OWN(times), NULL,
     "dates all in the folder alike, in the opposite order, or a year ahead, as a copy may",
     CHOICES("equal", "reversed", "future")},
    DIR_KEY,
    OPTIONAL_KEY,
    {0},
};

struct dated_tree {
    strings paths;
    VEC(int64_t) times;
    int64_t first, last;
};

static int read_tree(const char *folder, struct dated_tree *tree, struct error *error)
{
    AUTO(strings_free) strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        VEC_PUSH(&tree->paths, path);
        struct stat info;
        if (vfs_lstat(path, &info) < 0) {
            status = fail_errno(error, errno, "cannot look at %s", path);
            break;
        }
        int64_t time = nanoseconds(info.st_mtim);
        VEC_PUSH(&tree->times, time);
        tree->first = MIN(tree->first, time);
        tree->last = MAX(tree->last, time);
        if (S_ISDIR(info.st_mode))
            status = read_tree(path, tree, error);
    }
    return status;
}

/* Dates everything below the folder anew. Returns 1 if some time changed, 0 if none did, or -1. */
static int redate(const char *folder, enum file_times how, struct error *error)
{
    struct dated_tree tree = {.first = INT64_MAX};
    int status = read_tree(folder, &tree, error);
    for (size_t i = 0; status >= 0 && i < tree.times.count; i++) {
        int64_t old = tree.times.items[i];
        int64_t time = how == FILE_TIMES_EQUAL      ? tree.last
                       : how == FILE_TIMES_REVERSED ? tree.first + (tree.last - old)
                                                    : MIN(old, INT64_MAX - YEAR) + YEAR;
        const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {time / SECOND, time % SECOND}};
        status |= time != old;
        if (vfs_utimensat(AT_FDCWD, tree.paths.items[i], times, AT_SYMLINK_NOFOLLOW) < 0)
            status = fail_errno(error, errno, "cannot date %s", tree.paths.items[i]);
    }
    strings_free(&tree.paths);
    VEC_FREE(&tree.times);
    return status;
}

static int apply(struct live_launch *live, const struct fault *fault, struct storage_change *change)
{
    const char *dir = SETTINGS(fault)->dir ?: live->spec->job.checkpoint.dir;
    AUTO(strings_free) strings roots = {0};
    launch_roots_with(live, dir, &roots);
    int changed = 0;
    for (size_t i = 0; changed >= 0 && i < roots.count; i++) {
        AUTO_FREE char *folder = path_join(roots.items[i], dir);
        change->obstacle = "no time changed";
        if ((changed = redate(folder, SETTINGS(fault)->times, live->error)) > 0)
            fault_record_damage(live, fault, change, folder);
    }
    return changed < 0 ? -1 : 0;
}

FAULT_TYPE(file_times) = {
    {"new file times", file_times_keys},
    "there is no such folder",
    .search = {19, FAMILY_SURROUNDINGS, 1, "{file_times: <equal|reversed|future>}"},
    .apply = apply,
};
