#include "sim/target/simulated/file_times.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"

#define YEAR (SECOND * 86400 * 365)

struct tree {
    strings paths;
    VEC(int64_t) times;
    int64_t first, last;
};

static int read_tree(const char *folder, struct tree *tree, struct error *error)
{
    strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        VEC_PUSH(&tree->paths, path);
        struct stat info;
        if (lstat(path, &info) < 0) {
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
    strings_free(&names);
    return status;
}

int file_times_rewrite(const char *folder, enum file_times how, struct error *error)
{
    struct tree tree = {.first = INT64_MAX};
    int status = read_tree(folder, &tree, error);
    for (size_t i = 0; status >= 0 && i < tree.times.count; i++) {
        int64_t old = tree.times.items[i];
        int64_t time = how == FILE_TIMES_EQUAL      ? tree.last
                       : how == FILE_TIMES_REVERSED ? tree.first + (tree.last - old)
                                                    : MIN(old, INT64_MAX - YEAR) + YEAR;
        const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {time / SECOND, time % SECOND}};
        status |= time != old;
        if (utimensat(AT_FDCWD, tree.paths.items[i], times, AT_SYMLINK_NOFOLLOW) < 0)
            status = fail_errno(error, errno, "cannot date %s", tree.paths.items[i]);
    }
    strings_free(&tree.paths);
    VEC_FREE(&tree.times);
    return status;
}
