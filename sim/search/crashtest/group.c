#include "sim/search/crashtest/group.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/base/shell.h"
#include "sim/disk/ctimes.h"

void findings_free(crash_findings *found)
{
    VEC_EACH (finding, found) {
        finding_free(&finding->finding);
        free(finding->folder);
    }
    VEC_FREE(found);
}

/* Those with several losses come last, and in the order of their points, which is the cheapest. */
static int by_simplicity(const void *one, const void *other)
{
    const struct crash_finding *a = one, *b = other;
    uint32_t a_losses = a->origin.losses > 2 ? 2 : a->origin.losses;
    uint32_t b_losses = b->origin.losses > 2 ? 2 : b->origin.losses;
    if (a_losses != b_losses)
        return a_losses < b_losses ? -1 : 1;
    if (a->origin.point != b->origin.point)
        return a->origin.point < b->origin.point ? -1 : 1;
    return a->origin.number < b->origin.number ? -1 : 1;
}

static struct crash_finding *group_of(const crash_findings *found, const suspect_list *suspects)
{
    VEC_EACH (suspect, suspects)
        VEC_EACH (finding, found)
            if (cause_equal(finding->finding.cause, suspect->cause))
                return finding;
    return NULL;
}

void findings_group(const struct resume_sweep *sweep, crash_findings *found)
{
    findings_free(found);
    crash_findings failing = {0};
    for (size_t state = 0; state < sweep->plan->states.count; state++) {
        struct crash_finding single = {.state = state, .state_count = 1};
        single.verdict = sweep_verdict(sweep, state, &single.origin);
        if (single.verdict != VERDICT_CLEAN)
            VEC_PUSH(&failing, single);
    }
    VEC_SORT(&failing, by_simplicity);
    struct diagnoser diagnoser;
    diagnoser_start(&diagnoser, sweep);
    VEC_EACH (single, &failing) {
        suspect_list suspects = {0};
        diagnose(&diagnoser, single->state, single->origin, single->verdict, &suspects);
        struct crash_finding *group = group_of(found, &suspects);
        if (group) {
            group->state_count++;
        } else {
            single->finding = suspects.items[0];
            VEC_REMOVE(&suspects, 0);
            VEC_PUSH(found, *single);
        }
        VEC_EACH (suspect, &suspects)
            finding_free(suspect);
        VEC_FREE(&suspects);
    }
    VEC_FREE(&failing);
}

/* Never one that exists: it may hold an earlier finding, or anything else. */
static char *make_new_folder(const char *out, const char *name, struct error *error)
{
    if (fs_make_dirs(out, error) < 0)
        return NULL;
    for (int number = 1;; number++) {
        char *folder = xasprintf("%s/%s-%d", out, name, number);
        if (mkdir(folder, 0777) == 0)
            return folder;
        int cause = errno;
        error_format(error, "cannot create %s: %s", folder, strerror(cause));
        free(folder);
        if (cause != EEXIST)
            return NULL;
    }
}

static void add_command(struct buffer *script, const struct subject *subject, enum launch_kind kind,
                        int port)
{
    struct command_launch launch;
    launch_prepare(&launch, subject, kind, 0, port, NEVER);
    for (char *const *word = launch.command.argv; *word; word++) {
        shell_quote(script, *word);
        buffer_printf(script, " ");
    }
    buffer_printf(script, "</dev/null");
    launch_free(&launch);
}

static int write_script(const struct subject *subject, const struct disk_state *state,
                        const char *path, struct error *error)
{
    const struct workspace *workspace = &subject->workspace;
    int port = find_free_port(error);
    char *here = port < 0 ? NULL : getcwd(NULL, 0);
    if (!here)
        return port < 0 ? -1 : fail(error, "cannot name the current folder: %s", strerror(errno));
    struct buffer script = {0};
    buffer_printf(&script,
                  "#!/bin/sh\n"
                  "# Resumes from a copy of state/, put at the path where it was recorded.\n"
                  "set -e\n"
                  "mkdir -m 700 %s\n"
                  "trap 'rm -rf %s' EXIT\n"
                  "trap 'exit 130' INT TERM HUP\n"
                  "mkdir -p %s\n"
                  "cp -a \"$(dirname \"$0\")/state\" %s\n"
                  "export TMPDIR=%s\n",
                  workspace->scratch, workspace->scratch, workspace->tmp, workspace->disk,
                  workspace->tmp);
    ctimes_script(state, workspace->disk, &script);
    buffer_printf(&script, "cd ");
    shell_quote(&script, here);
    buffer_printf(&script, "\n");
    add_command(&script, subject, LAUNCH_RESUME, port);
    if (subject->options->result_command) {
        buffer_printf(&script, "\n");
        add_command(&script, subject, LAUNCH_RESULT, port);
    }
    buffer_printf(&script, "\n");
    int status = fs_write_new(path, script.data, script.size, error);
    buffer_free(&script);
    free(here);
    return status;
}

static int copy_output(const struct resume_sweep *sweep, const struct crash_finding *finding,
                       int stream, struct error *error)
{
    char *from = sweep_output_path(sweep, sweep_run_of(sweep, finding->state), stream);
    char *to = xasprintf("%s/%s", finding->folder, stream_name(stream));
    /* After Ctrl-C, the run may be that of a state which did not fail, and so has none. */
    int status = access(from, F_OK) == 0 ? fs_copy_tree(from, to, error) : 0;
    free(from);
    free(to);
    return status;
}

int finding_keep(const struct resume_sweep *sweep, struct crash_finding *finding, const char *out,
                 struct error *error)
{
    char *folder = make_new_folder(out, verdict_name(finding->verdict), error);
    if (!(finding->folder = folder))
        return -1;
    char *state_path = xasprintf("%s/state", folder), *script = xasprintf("%s/resume.sh", folder);
    struct disk_state state;
    plan_state(sweep->plan, finding->origin, &state);
    int status = disk_state_write(&state, state_path, error);
    if (status == 0)
        status = write_script(sweep->subject, &state, script, error);
    for (int stream = 0; stream < STREAM_COUNT && status == 0; stream++)
        status = copy_output(sweep, finding, stream, error);
    disk_state_free(&state);
    free(state_path);
    free(script);
    return status;
}
