/* Keeps what job.result or job.result_cmd gives, before another run takes over the folder. */
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/output.h"

enum { TAIL_BYTES = 300 };

static char *result_file(const struct job_run *run)
{
    const struct launch *spec = run->launch->spec;
    int chief = cluster_chief(&spec->job.cluster);
    AUTO_FREE char *logged = role_logged_dir(spec, chief, spec->job.checkpoint.dir);
    AUTO_FREE char *dir = path_join(run->context->workspace.disk, logged);
    const struct substitution placeholders[] = {{"{dir}", dir}, {0}};
    AUTO_FREE char *path = placeholders_fill(run->context->judged->result, placeholders, false);
    return *path == '/'
               ? xstrdup(path)
               : path_join(spec->real.folder ?: role_command_of(spec, chief)->folder, path);
}

void job_result_begin(struct job_run *run)
{
    const char *given = run->context->judged->result;
    AUTO_FREE char *path = given && !has_placeholder(given, "{dir}") ? result_file(run) : NULL;
    if (!path || stat(path, &run->result_before) < 0)
        run->result_before = (struct stat){0};
}

static int keep_file(struct job_run *run)
{
    struct real_launch *launch = run->launch;
    const char *given = run->context->judged->result;
    AUTO_FREE char *path = result_file(run);
    AUTO_FREE char *target = realpath(path, NULL);
    struct stat info;
    if (!target || stat(target, &info) < 0 ||
        (info.st_ino == run->result_before.st_ino &&
         nanoseconds(info.st_ctim) == nanoseconds(run->result_before.st_ctim))) {
        launch->no_result = xasprintf("it did not write %s", given);
        return 0;
    }
    /* The copy has the same name, from which its parts have theirs. */
    AUTO_FREE char *folder = real_private_path(run->context, "result");
    launch->result_path = path_join(folder, path_last_name(target));
    if (fs_make_dirs(folder, run->error) < 0)
        return -1;
    return fs_copy_tree(target, launch->result_path, run->error);
}

static int keep_output(struct job_run *run)
{
    AUTO_FREE char *out = real_private_path(run->context, "result");
    AUTO_FREE char *err = real_private_path(run->context, "result-stderr");
    struct traced_end end;
    if (role_run_beside(run, &run->context->judged->result_cmd, (const char *[]){out, err}, &end) <
        0)
        return -1;
    if (traced_end_is_success(&end)) {
        run->launch->result_path = xstrdup(out);
        return 0;
    }
    char tail[TAIL_BYTES];
    output_tail(err, tail, sizeof tail);
    AUTO_FREE char *how = traced_end_describe(&end);
    const char *last_line = strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail;
    run->launch->no_result = xasprintf("result_cmd %s%s%s", how, *tail ? ": " : "", last_line);
    return 0;
}

int job_result_keep(struct job_run *run)
{
    const struct real_job *job = run->context->judged;
    if (run->launch->outcome != OUTCOME_COMPLETED)
        return 0;
    if (job->result)
        return keep_file(run);
    /* The command is not recorded, so no later launch may meet what it changes. */
    bool is_followed =
        run->live && (size_t)run->live->index + 1 < run->live->run->scenario->launches.count;
    return job->result_cmd.words.count > 0 && !is_followed ? keep_output(run) : 0;
}
