#include "sim/report/keep.h"

#include <sys/stat.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/history/trace.h"

#define TRACE_NAME "trace.log"

static int check_free(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat info;
    return lstat(path, &info) == 0
               ? fail(error, "%s exists, and is left as it is; give --keep another folder", path)
               : 0;
}

int keep_run(const struct run *run, const char *folder, struct error *error)
{
    AUTO(strings_free) strings names = {0};
    int status = fs_list(run->folder, &names, error);
    for (size_t i = 0; status == 0 && i <= names.count; i++)
        status = check_free(folder, i < names.count ? names.items[i] : TRACE_NAME, error);
    if (status == 0)
        status = fs_make_dirs(folder, error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        AUTO_FREE char *from = path_join(run->folder, names.items[i]);
        AUTO_FREE char *to = path_join(folder, names.items[i]);
        status = fs_copy_tree(from, to, error);
    }
    if (status < 0)
        return -1;
    AUTO(buffer_free) struct buffer trace = {0};
    trace_format(run, &trace);
    AUTO_FREE char *path = path_join(folder, TRACE_NAME);
    return fs_write_new(path, trace.data, trace.size, error);
}
