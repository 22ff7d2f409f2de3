/* The ops that make folders, and that rename and remove files and folders. */
#include <errno.h>

#include "runtime/plan/ops.h"

static int rename_path(struct plan_run *run, const char *from, const char *to)
{
    return run_check(run, run->files->rename(run->files, from, to), "rename", from);
}

/* Does what the row says about a target that exists. */
static int clear_target(struct plan_run *run, const struct op_call *call, const char *target)
{
    if (call->row->if_exists == EXISTS_SKIP)
        return PLAN_SKIPPED;
    if (call->row->if_exists == EXISTS_FAIL) {
        error_format(run->error, "%s already exists", target);
        return LOAD_UNUSABLE;
    }
    if (call->row->if_exists == EXISTS_REPLACE)
        return run_check(run, path_remove(run->files, target, NULL), "remove", target);
    AUTO_FREE char *aside = xasprintf("%s/" REPLACED_PREFIX "%s-%s", run->request->dir,
                                      path_last_name(target), run->unique);
    int status = rename_path(run, target, aside);
    if (status == 0)
        task_warn(run->task, HERE, "%s already existed, and is now %s", target, aside);
    return status;
}

int op_mkdir(struct plan_run *run, const struct op_call *call)
{
    AUTO_FREE char *path = call_path(run, call, call->row->path);
    int made = path_make_folders(run->files, path);
    int status = run_check(run, made, "make", path);
    /* Several roles may make one folder, so by default an existing one is simply used. */
    if (made == 0 && call->row->if_exists != EXISTS_REPLACE &&
        (status = clear_target(run, call, path)) == 0)
        status = run_check(run, path_make_folders(run->files, path), "make", path);
    return status;
}

int op_rename(struct plan_run *run, const struct op_call *call)
{
    AUTO_FREE char *from = call_path(run, call, call->row->path);
    AUTO_FREE char *to = call_path(run, call, call->row->to);
    struct file_info target;
    int found = run->files->stat(run->files, to, &target);
    int status = path_is_absent(found) ? 0 : run_check(run, found, "look at", to);
    /* A file is replaced by the rename itself, in one step. */
    if (found == 0 && (target.folder || call->row->if_exists != EXISTS_REPLACE))
        status = clear_target(run, call, to);
    if (status == 0)
        status = rename_path(run, from, to);
    return status;
}

int op_remove(struct plan_run *run, const struct op_call *call)
{
    AUTO(matches_free) matches found = {0};
    int status = call_matches(run, call, &found);
    for (size_t i = 0; status == 0 && i < found.count; i++)
        status = run_check(run, path_remove(run->files, found.items[i].path, NULL), "remove",
                           found.items[i].path);
    return status;
}

int op_set_aside(struct plan_run *run, const struct op_call *call)
{
    int status = 0;
    strings *rejected = &run->context->rejected;
    for (size_t i = 0; status == 0 && i < rejected->count; i++) {
        struct op_call member = *call;
        member.fields.checkpoint = rejected->items[i];
        AUTO_FREE char *from = path_join(run->request->dir, rejected->items[i]);
        AUTO_FREE char *to = call_path(run, &member, call->row->to);
        int result = run->files->rename(run->files, from, to);
        status = result == -ENOENT ? 0 : run_check(run, result, "set aside", from);
    }
    return status;
}
