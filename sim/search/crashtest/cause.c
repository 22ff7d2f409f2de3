#include "sim/search/crashtest/cause.h"

#include "sim/search/crashtest/view.h"

/* How far from the crash we look for a file's next write or last rename. */
enum { HORIZON = 4096 };

enum mistake {
    NEVER_RESUMES,
    FAILS_WHEN_FINISHED,
    NEEDS_A_CHECKPOINT,
    FORGETS_STATE,
    WRITES_IN_PLACE,
    ACKNOWLEDGES_EARLY,
    REMOVES_EARLY,
    SAVES_IN_STEPS,
    SYNCS_EARLY,
    RENAMES_UNSYNCED,
    LEAVES_UNSYNCED,
    NAME_UNSYNCED,
};

static const struct {
    const char *text; /* with a %s for the file, if it concerns one */
    const char *fix;
} mistakes[] = {
    [NEVER_RESUMES] = {"a resume reads none of the data that the finished run saved",
                       "load the latest checkpoint at the start, or name the command that does "
                       "with --resume"},
    [FAILS_WHEN_FINISHED] = {"a resume goes wrong even on the finished, undamaged folder",
                             "check the loading code, and that a run with no steps left still "
                             "gives its result"},
    [NEEDS_A_CHECKPOINT] = {"a resume goes wrong when nothing has been saved yet",
                            "start from the beginning when there is no checkpoint"},
    [FORGETS_STATE] = {"a resume from a whole checkpoint trains differently",
                       "save and restore all state: random generators, optimizer, schedule and "
                       "position in the data"},
    [WRITES_IN_PLACE] = {"%s is written in place, and a resume reads it half done",
                         "write under a temporary name that a resume ignores, fsync, then rename"},
    [ACKNOWLEDGES_EARLY] = {"a save is acknowledged before a resume would use it",
                            "report a save only once it is in place, and check that a resume "
                            "picks the newest (step-10 sorts before step-9)"},
    [REMOVES_EARLY] = {"a checkpoint is taken away while a resume still relies on it",
                       "put the new checkpoint in place first; rename the old one out of sight "
                       "before deleting its files"},
    [SAVES_IN_STEPS] =
        {"a save appears in several steps, and a resume trips over an unfinished one",
         "write all files into a temporary folder and rename that, or write a "
         "marker last; make a resume skip or replace whatever is unfinished"},
    [SYNCS_EARLY] = {"%s was synced before its data was written",
                     "flush the program's own buffer, then fsync, then rename"},
    [RENAMES_UNSYNCED] = {"%s was renamed before its data was synced",
                          "flush and fsync the file before the rename"},
    [LEAVES_UNSYNCED] = {"%s is relied on before its data is synced",
                         "flush and fsync it before anything refers to it or replaces an older "
                         "checkpoint"},
    [NAME_UNSYNCED] = {"the folder %s was not synced after a name in it changed",
                       "open that folder and fsync it before you report the save, publish it or "
                       "delete an older one"},
};

static const enum invariant invariant_of[] = {
    [VERDICT_RESUME_FAILED] = INVARIANT_RECOVERS,
    [VERDICT_DIVERGED] = INVARIANT_EQUIVALENT,
    [VERDICT_LOST_WORK] = INVARIANT_NEWEST,
    [VERDICT_HANG] = INVARIANT_PROGRESS,
};

static void suspect(suspect_list *suspects, enum mistake mistake, const char *path)
{
    VEC_PUSH(suspects, {{.symptom = mistake, .reason = path_shape(path)},
                        .summary = xasprintf(mistakes[mistake].text, path),
                        .fix = mistakes[mistake].fix});
}

static enum resume_verdict intact_verdict(const struct resume_sweep *sweep, size_t point)
{
    return sweep_verdict_at(sweep, sweep->plan->points.items[point].intact, point);
}

/* If only unfinished saves diverge, good resumes lie between the bad ones. */
void diagnoser_start(struct diagnoser *diagnoser, const struct resume_sweep *sweep)
{
    size_t stretches = 0;
    bool diverging = false, good_before = false;
    for (size_t point = 0; point < sweep->plan->points.count; point++) {
        const struct resume_run *run = sweep_run_of(sweep, sweep->plan->points.items[point].intact);
        enum resume_verdict verdict = intact_verdict(sweep, point);
        if (!run || !run->outcome.opened_data ||
            (verdict != VERDICT_CLEAN && verdict != VERDICT_DIVERGED))
            continue;
        stretches += !diverging && verdict == VERDICT_DIVERGED;
        diverging = verdict == VERDICT_DIVERGED;
        good_before |= stretches == 0;
    }
    *diagnoser = (struct diagnoser){sweep, stretches == 1 && !good_before};
}

struct cause_evidence {
    const struct resume_sweep *sweep;
    const struct disk_state *folder;
    const uint8_t *view;
};

static bool was_seen(const struct cause_evidence *evidence, const char *path, uint8_t flag)
{
    int id = plan_path_id(evidence->sweep->plan, path);
    return id != NO_PATH && (evidence->view[id] & flag);
}

static bool is_half_written(const struct disk_state *folder, disk_node file)
{
    size_t length = disk_log_length(folder->log);
    for (size_t i = folder->after; i < length && i < folder->after + HORIZON; i++)
        if (disk_log_op(folder->log, i)->node == file)
            return disk_log_op(folder->log, i)->kind == DISK_WRITE;
    return false;
}

static bool is_empty_of_saves(const struct cause_evidence *evidence, size_t state,
                              enum resume_verdict verdict)
{
    const struct resume_sweep *sweep = evidence->sweep;
    return intact_verdict(sweep, 0) == verdict && !sweep_run_of(sweep, state)->outcome.opened_data;
}

/* Whether the work was already missing at the moment when it was acknowledged. */
static bool was_never_there(const struct resume_sweep *sweep, size_t point)
{
    const struct crash_point *points = sweep->plan->points.items;
    while (point > 0 && points[point - 1].acknowledged == points[point].acknowledged)
        point--;
    return intact_verdict(sweep, point) == VERDICT_LOST_WORK;
}

static void blame_protocol(const struct diagnoser *diagnoser, const struct cause_evidence *evidence,
                           size_t state, size_t point, enum resume_verdict verdict,
                           suspect_list *suspects)
{
    const struct resume_sweep *sweep = diagnoser->sweep;
    const struct disk_state *folder = evidence->folder;
    bool finished_too = intact_verdict(sweep, sweep->plan->points.count - 1) == verdict;
    if (verdict == VERDICT_LOST_WORK && finished_too) {
        bool reads = sweep_run_of(sweep, sweep->plan->finished)->outcome.read_data;
        suspect(suspects, reads ? ACKNOWLEDGES_EARLY : NEVER_RESUMES, NULL);
        return;
    }
    if (verdict == VERDICT_DIVERGED && diagnoser->forgets_state &&
        intact_verdict(sweep, point) == verdict) {
        bool only_at_end = sweep->run_of[state] == sweep->run_of[sweep->plan->finished];
        if (only_at_end)
            suspect(suspects, FAILS_WHEN_FINISHED, NULL);
        suspect(suspects, FORGETS_STATE, NULL);
        return;
    }
    VEC_EACH (entry, &folder->entries)
        if (was_seen(evidence, entry->path, VIEW_CONTENT) && is_half_written(folder, entry->node))
            suspect(suspects, WRITES_IN_PLACE, entry->path);
    if (suspects->count > 0)
        return;
    const struct disk_op *last = disk_log_op(folder->log, folder->after - 1);
    if (is_empty_of_saves(evidence, state, verdict) && !finished_too)
        suspect(suspects, NEEDS_A_CHECKPOINT, NULL);
    else if (finished_too)
        suspect(suspects, FAILS_WHEN_FINISHED, NULL);
    else if (verdict == VERDICT_LOST_WORK && was_never_there(sweep, point))
        suspect(suspects, ACKNOWLEDGES_EARLY, NULL);
    else if (last->kind == DISK_REMOVE ||
             (verdict == VERDICT_LOST_WORK && !sweep_run_of(sweep, state)->outcome.opened_data))
        suspect(suspects, REMOVES_EARLY, NULL);
    else
        suspect(suspects, SAVES_IN_STEPS, NULL);
}

static enum mistake data_mistake(const struct disk_state *folder, const struct disk_entry *entry)
{
    const struct disk_op *lost = disk_log_op(folder->log, entry->loss.op);
    if (lost->path && strcmp(lost->path, entry->path) == 0)
        return LEAVES_UNSYNCED;
    for (size_t i = entry->loss.op; i > 0 && i + HORIZON > entry->loss.op; i--) {
        const struct disk_op *op = disk_log_op(folder->log, i - 1);
        if (op->node == entry->node && op->kind == DISK_SYNC)
            return SYNCS_EARLY;
    }
    return RENAMES_UNSYNCED;
}

static void blame_name(const struct cause_evidence *evidence, const char *path,
                       suspect_list *suspects)
{
    if (!was_seen(evidence, path, VIEW_NAME))
        return;
    const char *slash = strrchr(path, '/');
    char *folder = slash ? xstrndup(path, slash - path) : xstrdup("above dir");
    suspect(suspects, NAME_UNSYNCED, folder);
    free(folder);
}

static void blame_losses(const struct cause_evidence *evidence, suspect_list *suspects)
{
    const struct disk_state *folder = evidence->folder;
    VEC_EACH (entry, &folder->entries)
        if (entry->loss.kind != DISK_LOST_NOTHING && was_seen(evidence, entry->path, VIEW_STATUS))
            suspect(suspects,
                    entry->loss.kind == DISK_TORN_WRITE ? WRITES_IN_PLACE
                                                        : data_mistake(folder, entry),
                    entry->path);
    VEC_EACH (index, &folder->lost_names) {
        const struct disk_op *op = disk_log_op(folder->log, *index);
        blame_name(evidence, op->new_path ? op->new_path : op->path, suspects);
    }
}

void diagnose(const struct diagnoser *diagnoser, size_t state, struct origin origin,
              enum resume_verdict verdict, suspect_list *suspects)
{
    const struct resume_sweep *sweep = diagnoser->sweep;
    struct disk_state folder;
    /* A loss is not to blame where the same crash fails without it. */
    if (origin.number > 0 && intact_verdict(sweep, origin.point) == verdict) {
        state = sweep->plan->points.items[origin.point].intact;
        origin.number = 0;
    }
    plan_state(sweep->plan, origin, &folder);
    const struct cause_evidence evidence = {sweep, &folder, sweep_run_of(sweep, state)->view};
    if (verdict == VERDICT_DIVERGED && diagnoser->forgets_state && origin.number > 0)
        suspect(suspects, FORGETS_STATE, NULL);
    blame_losses(&evidence, suspects);
    if (suspects->count == 0)
        blame_protocol(diagnoser, &evidence, state, origin.point, verdict, suspects);
    VEC_EACH (each, suspects)
        each->cause.invariant = invariant_of[verdict];
    disk_state_free(&folder);
}
