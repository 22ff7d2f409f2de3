#include "sim/report/keep.h"

#include <sys/stat.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/history/real_run.h"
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

/* As launch-1.worker-0.stdout. A role that is started again gets a number before the last part. */
static int keep_output(const struct real_launch *launch, size_t number, const char *folder,
                       struct error *error)
{
    VEC_EACH (process, &launch->processes) {
        struct role_name name = role_name(&launch->spec->job.cluster, process->role);
        char *slash = strchr(name.text, '/');
        if (slash)
            *slash = '-';
        int life = 1;
        for (const struct real_process *other = launch->processes.items; other < process; other++)
            life += other->role == process->role;
        AUTO_FREE char *suffix = life > 1 ? xasprintf(".%d", life) : xstrdup("");
        for (size_t i = 0; i < COUNT_OF(process->output_paths); i++) {
            AUTO_FREE char *file =
                xasprintf("launch-%zu.%s%s.%s", number, name.text, suffix, i ? "stderr" : "stdout");
            AUTO_FREE char *path = path_join(folder, file);
            if (check_free(folder, file, error) < 0 ||
                fs_copy_tree(process->output_paths[i], path, error) < 0)
                return -1;
        }
    }
    return 0;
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
    for (size_t i = 0; status == 0 && run->real && i < run->real->launches.count; i++)
        status = keep_output(&run->real->launches.items[i], i + 1, folder, error);
    if (status < 0)
        return -1;
    AUTO(buffer_free) struct buffer trace = {0};
    trace_format(run, &trace);
    AUTO_FREE char *path = path_join(folder, TRACE_NAME);
    return fs_write_new(path, trace.data, trace.size, error);
}
