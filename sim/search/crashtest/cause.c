#include "sim/search/crashtest/cause.h"

#include <sys/param.h>

#include "sim/search/crashtest/view.h"

/* How far from the crash we look for a file's next write or last rename. */
enum { HORIZON = 4096 };

enum mistake {
    NEVER_RESUMES,
    STARTS_OVER,
    TAKES_AN_OLDER_SAVE,
    FAILS_WHEN_WHOLE,
    FAILS_WHEN_FINISHED,
    ENDS_DIFFERENTLY,
    NEEDS_A_CHECKPOINT,
    FORGETS_STATE,
    WRITES_IN_PLACE,
    RELIES_ON_A_LOG,
    ACKNOWLEDGES_EARLY,
    REMOVES_EARLY,
    CLEANS_UP_EARLY,
    SAVES_IN_STEPS,
    LEAVES_SOMETHING,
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
    [STARTS_OVER] = {"a resume starts over although a whole save is there",
                     "continue from the step that was loaded, and let no error in loading pass "
                     "for an empty folder"},
    [TAKES_AN_OLDER_SAVE] = {"a resume takes an older save although a newer one is whole",
                             "pick the newest by its number (step-10 sorts before step-9)"},
    [FAILS_WHEN_WHOLE] = {"a resume goes wrong although every save in the folder is whole",
                          "the fault is in loading or in what follows it, not in the order of "
                          "writes; see how the resume ended"},
    [ENDS_DIFFERENTLY] = {"a resume saves the same trained values, but ends with another result",
                          "save and restore what the result depends on; or, if it rightly depends "
                          "on where a run began, pick another with --result-regex"},
    [LEAVES_SOMETHING] = {"a resume trips over what a crash left outside any save",
                          "make a resume replace or ignore locks, temporary files and unfinished "
                          "outputs"},
    [FAILS_WHEN_FINISHED] = {"a resume goes wrong even on the finished, undamaged folder",
                             "check the loading code, and that a run with no steps left still "
                             "gives its result"},
    [NEEDS_A_CHECKPOINT] = {"a resume goes wrong when nothing has been saved yet",
                            "start from the beginning when there is no checkpoint"},
    [FORGETS_STATE] = {"a resume from a whole checkpoint trains differently",
                       "save and restore all state: random generators, optimizer, schedule and "
                       "position in the data"},
    [WRITES_IN_PLACE] = {"%s is written in place, and a resume finds it half done",
                         "write under a temporary name that a resume ignores, fsync, then rename"},
    [RELIES_ON_A_LOG] =
        {"a resume relies on %s, a log that a crash leaves out of step with the saves",
         "take all state from the checkpoint, and expect a log to have a line too many, too few, "
         "or cut short"},
    [ACKNOWLEDGES_EARLY] = {"a save is acknowledged before a resume would use it",
                            "report a save only once it is in place"},
    [REMOVES_EARLY] = {"a checkpoint is taken away while a resume still relies on it",
                       "put the new checkpoint in place first; rename the old one out of sight "
                       "before deleting its files"},
    [CLEANS_UP_EARLY] = {"the saves are removed before the final output is written, so a crash "
                         "in between loses the training",
                         "write the final output first, and remove the saves last"},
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

static void suspect(suspect_list *suspects, enum mistake mistake, const char *path)
{
    VEC_PUSH(suspects, {{.symptom = mistake, .reason = path_shape(path)},
                        .summary = xasprintf(mistakes[mistake].text, path),
                        .fix = mistakes[mistake].fix});
}

static enum resume_verdict intact_verdict(const struct resume_sweep *sweep, size_t point)
{
    size_t intact = sweep->plan->points.items[point].intact;
    int explainer = sweep->explained_by.items[intact];
    return explainer == NO_STATE ? sweep_verdict_at(sweep, intact, point)
                                 : sweep->verdicts.items[explainer].verdict;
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

/* It is in no save, and is written to both before a save and after it. */
static bool is_a_log(const struct crash_reference *reference, const struct disk_state *folder,
                     const struct disk_entry *entry)
{
    if (save_layout_may_hold(&reference->layout, entry->path))
        return false;
    size_t first = 0, last = 0, end = MIN(disk_log_length(folder->log), folder->after + HORIZON);
    for (size_t i = folder->after - MIN(folder->after, HORIZON); i < end; i++) {
        const struct disk_op *op = disk_log_op(folder->log, i);
        if (op->node == entry->node && op->kind == DISK_WRITE)
            first = first ?: i, last = i;
    }
    return saves_whole_after(reference, first) < saves_whole_after(reference, last);
}

/* Whether any file of a save has changed since the last one was whole. */
static bool has_touched_a_save(const struct crash_reference *reference,
                               const struct disk_state *folder)
{
    int whole = saves_whole_after(reference, folder->after);
    for (size_t i = whole ? reference->places.items[whole - 1].whole : 0; i < folder->after; i++) {
        const struct disk_op *op = disk_log_op(folder->log, i);
        if (op->kind != DISK_SYNC && op->path &&
            save_layout_may_hold(&reference->layout, op->new_path ?: op->path))
            return true;
    }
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
    if (points[point].acknowledged == NO_SAVED_STEP)
        return false;
    while (point > 0 && points[point - 1].acknowledged == points[point].acknowledged)
        point--;
    return intact_verdict(sweep, point) == VERDICT_LOST_WORK;
}

static void suspect_as_saves_say(suspect_list *suspects, const struct trial_blame *blame)
{
    VEC_PUSH(suspects, {blame->cause, .summary = xstrdup(blame->summary), .fix = blame->fix});
}

/* NULL unless a resume from that save, whole and with nothing lost, goes wrong in the same way. */
static const struct trial_outcome *failure_when_whole(const struct resume_sweep *sweep, int save,
                                                      enum resume_verdict verdict)
{
    if (save < 1 || save > (int)sweep->reference->places.count)
        return NULL;
    size_t point = sweep->reference->places.items[save - 1].point;
    const struct resume_run *run = sweep_run_of(sweep, sweep->plan->points.items[point].intact);
    /* With saves in the background, the next one may be under way, and be what a resume fails on.
     */
    bool overlaps =
        save < (int)sweep->reference->places.count &&
        sweep->reference->places.items[save].first < sweep->plan->points.items[point].after;
    if (!run || (overlaps && !run->outcome.by_restart && !traced_end_is_success(&run->outcome.end)))
        return NULL;
    bool falls_back = verdict == VERDICT_LOST_WORK && run->outcome.verdict == VERDICT_CLEAN &&
                      run->outcome.from_save < save;
    return falls_back || run->outcome.verdict == verdict ? &run->outcome : NULL;
}

static enum mistake mistake_when_whole(const struct resume_sweep *sweep, int save,
                                       const struct trial_outcome *outcome,
                                       enum resume_verdict verdict)
{
    int count = (int)sweep->reference->places.count;
    if (verdict == VERDICT_LOST_WORK && outcome->from_save > 0)
        return TAKES_AN_OLDER_SAVE;
    if (verdict == VERDICT_LOST_WORK) {
        const struct resume_run *finished = sweep_run_of(sweep, sweep->plan->finished);
        return finished && !finished->outcome.read_data ? NEVER_RESUMES : STARTS_OVER;
    }
    while (save == count && save > 1 && failure_when_whole(sweep, save - 1, verdict))
        outcome = failure_when_whole(sweep, --save, verdict);
    if (save >= count)
        return FAILS_WHEN_FINISHED;
    if (verdict != VERDICT_DIVERGED)
        return FAILS_WHEN_WHOLE;
    return outcome->compared_saves ? ENDS_DIFFERENTLY : FORGETS_STATE;
}

/* What goes wrong on a whole save is no fault of the moment of the crash. */
static void blame_resuming(const struct resume_sweep *sweep, size_t state, size_t point,
                           enum resume_verdict verdict, suspect_list *suspects)
{
    const struct trial_outcome *own = &sweep_run_of(sweep, state)->outcome;
    int whole = saves_whole_after(sweep->reference, sweep->plan->points.items[point].after);
    bool knows_start = own->by_restart || traced_end_is_success(&own->end);
    int save = knows_start && own->verdict == verdict ? own->from_save : whole;
    const struct trial_outcome *outcome = failure_when_whole(sweep, save, verdict);
    /* A resume may take a save before the last of its files, such as a pointer, is there. */
    if (!outcome && !knows_start && own->opened_data) {
        outcome = failure_when_whole(sweep, ++save, verdict);
        if (outcome &&
            (!*own->stderr_excerpt || strcmp(outcome->stderr_excerpt, own->stderr_excerpt) != 0))
            outcome = NULL;
    }
    if (!outcome && (own->by_restart || state == sweep->plan->finished) &&
        own->verdict == verdict) {
        outcome = own;
        save = whole;
    }
    /* From the last save, a lost counter shows only as a wrong end. An earlier save names it. */
    const struct trial_outcome *earlier = failure_when_whole(sweep, save - 1, verdict);
    if (outcome && outcome->blame.cause.symptom == SAVES_END_LATE && earlier &&
        earlier->saves_differ)
        outcome = earlier;
    if (outcome && *outcome->blame.summary && outcome->verdict == verdict)
        suspect_as_saves_say(suspects, &outcome->blame);
    else if (outcome)
        suspect(suspects, mistake_when_whole(sweep, save, outcome, verdict), NULL);
}

static bool is_within_a_save(const struct resume_sweep *sweep, size_t after)
{
    VEC_EACH (place, &sweep->reference->places)
        if (after >= place->first && after < sweep->plan->points.items[place->point].after)
            return true;
    return false;
}

static void blame_protocol(const struct cause_evidence *evidence, size_t state, size_t point,
                           enum resume_verdict verdict, suspect_list *suspects)
{
    const struct resume_sweep *sweep = evidence->sweep;
    const struct disk_state *folder = evidence->folder;
    VEC_EACH (entry, &folder->entries)
        if (was_seen(evidence, entry->path, VIEW_CONTENT) && is_half_written(folder, entry->node) &&
            !is_a_log(sweep->reference, folder, entry))
            suspect(suspects, WRITES_IN_PLACE, entry->path);
    if (suspects->count == 0 && !has_touched_a_save(sweep->reference, folder))
        VEC_EACH (entry, &folder->entries)
            if (was_seen(evidence, entry->path, VIEW_CONTENT) &&
                is_a_log(sweep->reference, folder, entry))
                suspect(suspects, RELIES_ON_A_LOG, entry->path);
    if (suspects->count > 0)
        return;
    const struct disk_op *last = disk_log_op(folder->log, folder->after - 1);
    bool is_lost = verdict == VERDICT_LOST_WORK;
    if (is_empty_of_saves(evidence, state, verdict) && (!is_lost || sweep->subject->initial))
        suspect(suspects, NEEDS_A_CHECKPOINT, NULL);
    else if (is_lost && was_never_there(sweep, point))
        suspect(suspects, ACKNOWLEDGES_EARLY, NULL);
    else if (is_lost && sweep->reference->cleaned_up_after != SIZE_MAX &&
             saves_whole_after(sweep->reference, folder->after) ==
                 (int)sweep->reference->places.count)
        suspect(suspects, CLEANS_UP_EARLY, NULL);
    else if (last->kind == DISK_REMOVE ||
             (is_lost && !sweep_run_of(sweep, state)->outcome.opened_data))
        suspect(suspects, REMOVES_EARLY, NULL);
    else
        suspect(suspects,
                is_within_a_save(sweep, folder->after) ? SAVES_IN_STEPS : LEAVES_SOMETHING, NULL);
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

void diagnose(const struct resume_sweep *sweep, size_t state, struct origin origin,
              enum resume_verdict verdict, suspect_list *suspects)
{
    /* A loss is not to blame where the same crash fails without it. */
    if (origin.number > 0 && intact_verdict(sweep, origin.point) == verdict) {
        state = sweep->plan->points.items[origin.point].intact;
        origin.number = 0;
        if (!sweep_run_of(sweep, state)) {
            state = sweep->explained_by.items[state];
            origin = sweep->verdicts.items[state].origin;
        }
    }
    blame_resuming(sweep, state, origin.point, verdict, suspects);
    struct disk_state folder;
    plan_state(sweep->plan, origin, &folder);
    const struct cause_evidence evidence = {sweep, &folder, sweep_run_of(sweep, state)->view};
    if (suspects->count == 0)
        blame_losses(&evidence, suspects);
    if (suspects->count == 0)
        blame_protocol(&evidence, state, origin.point, verdict, suspects);
    VEC_EACH (each, suspects)
        each->cause.invariant = verdict_invariant(verdict);
    disk_state_free(&folder);
}
