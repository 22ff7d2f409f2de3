#include "sim/search/crashtest/group.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/base/shell.h"
#include "sim/disk/ctimes.h"
#include "sim/target/real/ranks.h"

void findings_free(crash_findings *found)
{
    VEC_EACH (finding, found) {
        finding_free(&finding->finding);
        free(finding->folder);
        free(finding->scenario);
    }
    VEC_FREE(found);
}

/* Those with several losses come last, and in the order of their points, which is the cheapest. */
static int by_simplicity(const void *one, const void *other)
{
    const struct crash_finding *a = one, *b = other;
    uint32_t a_losses = a->origin.losses > 2 ? 2 : a->origin.losses;
    uint32_t b_losses = b->origin.losses > 2 ? 2 : b->origin.losses;
    if (a->is_whole != b->is_whole)
        return a->is_whole ? -1 : 1;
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

/* After the first save, a counter that stood still looks the same as one that began again. */
static bool shows_more(const struct resume_sweep *sweep, const struct crash_finding *single,
                       const struct finding *diagnosis, const struct crash_finding *group)
{
    return single->is_whole && diagnosis->cause.symptom == SAVES_LOSE_STATE &&
           cause_equal(diagnosis->cause, group->finding.cause) &&
           diagnosis->fix != group->finding.fix &&
           sweep_run_of(sweep, group->state)->outcome.from_save == 1;
}

void findings_group(const struct resume_sweep *sweep, crash_findings *found)
{
    findings_free(found);
    crash_findings failing = {0};
    AUTO_FREE size_t *explained = xcalloc(sweep->plan->states.count + 1, sizeof *explained);
    VEC_EACH (explainer, &sweep->explained_by)
        if (*explainer != NO_STATE)
            explained[*explainer]++;
    for (size_t state = 0; state < sweep->plan->states.count; state++) {
        const struct state_verdict *worst = &sweep->verdicts.items[state];
        if (worst->verdict != VERDICT_CLEAN)
            VEC_PUSH(&failing, {.verdict = worst->verdict,
                                state,
                                1 + explained[state],
                                worst->origin,
                                sweep_is_whole(sweep, state),
                                explained[state]});
    }
    VEC_SORT(&failing, by_simplicity);
    VEC_EACH (single, &failing) {
        suspect_list suspects = {0};
        diagnose(sweep, single->state, single->origin, single->verdict, &suspects);
        struct crash_finding *group = group_of(found, &suspects);
        if (group && shows_more(sweep, single, suspects.items, group)) {
            finding_free(&group->finding);
            single->finding = suspects.items[0];
            single->state_count += group->state_count;
            single->explained += group->explained;
            VEC_REMOVE(&suspects, 0);
            *group = *single;
        } else if (group) {
            group->state_count += single->state_count;
            group->explained += single->explained;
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

char *finding_make_folder(const char *out, const char *name, struct error *error)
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

static int add_ranks(struct buffer *script, const struct subject *subject, int port,
                     struct error *error)
{
    int ranks = (int)subject->options->ranks, master_port = find_free_port(error);
    for (int rank = 0; rank < ranks; rank++) {
        AUTO(strings_free) strings environment = {0};
        rank_environment(rank, ranks, master_port, &environment);
        VEC_EACH (variable, &environment)
            buffer_printf(script, "%s ", *variable);
        add_command(script, subject, LAUNCH_RESUME, port);
        buffer_printf(script, " &\nranks=\"%s$!\"\n", rank ? "$ranks " : "");
    }
    buffer_printf(script, "failed=0\nfor rank in $ranks; do wait \"$rank\" || failed=$?; done\n"
                          "[ \"$failed\" = 0 ]");
    return master_port < 0 ? -1 : 0;
}

static int write_script(const struct subject *subject, const struct disk_state *state,
                        int hash_seed, const char *path, struct error *error)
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
    if (hash_seed)
        buffer_printf(&script, "export PYTHONHASHSEED=%d\n", hash_seed);
    if (state)
        ctimes_script(state, workspace->disk, &script);
    buffer_printf(&script, "cd ");
    shell_quote(&script, here);
    buffer_printf(&script, "\n");
    int status = subject->options->ranks ? add_ranks(&script, subject, port, error) : 0;
    if (!subject->options->ranks)
        add_command(&script, subject, LAUNCH_RESUME, port);
    if (subject->options->result_command) {
        buffer_printf(&script, "\n");
        add_command(&script, subject, LAUNCH_RESULT, port);
    }
    buffer_printf(&script, "\n");
    if (status == 0)
        status = fs_write_new(path, script.data, script.size, error);
    buffer_free(&script);
    free(here);
    return status;
}

bool finding_is_by_restart(const struct resume_sweep *sweep, const struct crash_finding *finding)
{
    const struct trial_outcome *outcome = &sweep_run_of(sweep, finding->state)->outcome;
    return outcome->by_restart && outcome->verdict == finding->verdict;
}

static int failing_id(const struct resume_sweep *sweep, const struct crash_finding *finding)
{
    int id = sweep_run_of(sweep, finding->state)->id;
    return finding_is_by_restart(sweep, finding) ? restart_id(id) : id;
}

/* The folder that the first resume left is what the second goes wrong on. */
static int keep_second_state(const struct resume_sweep *sweep, const struct crash_finding *finding,
                             const struct disk_state *first, struct error *error)
{
    char *from = resume_kept_path(sweep->subject, failing_id(sweep, finding), "state");
    char *to = xasprintf("%s/state", finding->folder);
    char *before = xasprintf("%s/first-state", finding->folder);
    int status = fs_copy_tree(from, to, error) < 0 ? -1 : disk_state_write(first, before, error);
    free(from);
    free(to);
    free(before);
    return status;
}

static int copy_output(const struct resume_sweep *sweep, const struct crash_finding *finding,
                       int stream, struct error *error)
{
    char *from = resume_kept_path(sweep->subject, failing_id(sweep, finding), stream_name(stream));
    char *to = xasprintf("%s/%s", finding->folder, stream_name(stream));
    int status = fs_copy_tree(from, to, error);
    free(from);
    free(to);
    return status;
}

int finding_keep(const struct resume_sweep *sweep, struct crash_finding *finding, const char *out,
                 struct error *error)
{
    char *folder = finding_make_folder(out, verdict_name(finding->verdict), error);
    if (!(finding->folder = folder))
        return -1;
    char *state_path = xasprintf("%s/state", folder), *script = xasprintf("%s/resume.sh", folder);
    struct disk_state state;
    plan_state(sweep->plan, finding->origin, &state);
    bool is_second = finding_is_by_restart(sweep, finding);
    int status = is_second ? keep_second_state(sweep, finding, &state, error)
                           : disk_state_write(&state, state_path, error);
    if (status == 0)
        status =
            write_script(sweep->subject, is_second ? NULL : &state,
                         sweep_run_of(sweep, finding->state)->outcome.end.hash_seed, script, error);
    for (int stream = 0; stream < STREAM_COUNT && status == 0; stream++)
        status = copy_output(sweep, finding, stream, error);
    disk_state_free(&state);
    free(state_path);
    free(script);
    return status;
}
