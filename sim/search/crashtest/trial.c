#include "sim/search/crashtest/trial.h"

#include <stdio.h>

#include "sim/search/crashtest/result.h"
#include "sim/search/crashtest/view.h"

/* Before --result-cmd runs, whose reads are not the resume's. */
static void note_reads(const struct trial *trial, const struct read_set *reads,
                       struct trial_outcome *outcome)
{
    VEC_EACH (entry, &reads->state->entries) {
        bool opened = read_set_has(reads, ACCESS_CONTENT, entry->path);
        if (entry->ignored && opened)
            snprintf(outcome->read_ignored, sizeof outcome->read_ignored, "%s", entry->path);
        if (entry->ignored || !plan_run_wrote(trial->plan, entry->node))
            continue;
        outcome->opened_data |= opened;
        outcome->read_data |= read_set_has(reads, ACCESS_DATA, entry->path);
    }
    if (reads->read_leftover)
        snprintf(outcome->read_leftover, sizeof outcome->read_leftover, "%s", reads->read_leftover);
}

static int compare_result(const struct trial *trial, const struct command_launch *launch,
                          struct read_set *reads, struct trial_outcome *outcome,
                          struct error *error)
{
    char *result, *difference = NULL;
    int status = launch_result(launch, trial->subject, reads, &result, error);
    if (status == 0)
        difference =
            result_difference(trial->baseline->result, result, trial->subject->options->tolerance);
    if (status > 0)
        snprintf(outcome->difference, sizeof outcome->difference, "no result: %.380s", error->text);
    else if (difference)
        snprintf(outcome->difference, sizeof outcome->difference, "the result %s", difference);
    free(difference);
    free(result);
    return status < 0 ? status : 0;
}

static int run_watched(const struct trial *trial, struct read_set *reads,
                       struct trial_outcome *outcome, struct error *error)
{
    struct command_launch launch;
    launch_prepare(&launch, trial->subject, trial->kind, trial->slot, trial->port, trial->limit_ns);
    /* Stopping at every read is slow, and only the finished folder is judged by it. */
    unsigned sets = CALLS_THAT_LOOK | (trial->state == trial->plan->finished ? CALLS_THAT_READ : 0);
    int status = read_set_run(reads, &launch.command, sets, &outcome->end, error);
    if (outcome->end.hit_guard)
        status = STATUS_REFUSED;
    note_reads(trial, reads, outcome);
    output_tail(launch.outputs[STREAM_ERR], outcome->stderr_tail, sizeof outcome->stderr_tail);
    if (status == 0) {
        status = launch_resumed_from(&launch, trial->subject, &outcome->resumed_from, error);
        outcome->said_resumed = status == 0;
    }
    if (status >= 0 && trial->baseline->result && traced_end_is_success(&outcome->end))
        status = compare_result(trial, &launch, reads, outcome, error);
    launch_free(&launch);
    return status < 0 ? status : 0;
}

int trial_run(const struct trial *trial, struct trial_outcome *outcome, uint8_t *view,
              struct error *error)
{
    const struct workspace *workspace = &trial->subject->workspace;
    *outcome = (struct trial_outcome){0};
    if ((trial->isolated && workspace_isolate(workspace, trial->slot, error) < 0) ||
        workspace_clear(workspace, error) < 0)
        return -1;
    struct disk_state state;
    plan_state(trial->plan, trial->origin, &state);
    struct read_set reads = {0};
    int status = disk_state_write(&state, workspace->disk, error);
    if (status == 0)
        status = read_set_start(&reads, &state, workspace->disk, trial->subject->began_ns, error);
    if (status == 0)
        status = run_watched(trial, &reads, outcome, error);
    view_from_read_set(trial->plan, &reads, view);
    read_set_free(&reads);
    disk_state_free(&state);
    return status;
}
