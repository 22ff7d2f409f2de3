/* The invariants about one run of a real job: progress, recovers, newest, durable, equivalent. */
#include <limits.h>

#include "sim/base/parse.h"
#include "sim/base/text.h"
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/history/trace.h"

enum { MOST_WAITS_SHOWN = 6 };

struct finding *launch_add_finding(struct judged_launch *launch, enum invariant invariant,
                                   enum real_symptom symptom, const char *format, ...)
{
    struct finding *finding = VEC_ADD(&launch->findings);
    *finding = (struct finding){{invariant, symptom}, launch->index, .summary = FORMAT_NEW(format)};
    return finding;
}

static void add_lines(strings *lines, const char *prefix, const char *text)
{
    for (size_t length; text && *(text += strspn(text, "\n")); text += length) {
        length = strcspn(text, "\n");
        AUTO_FREE char *line = xstrndup(text, length);
        AUTO_FREE char *safe = printable(line);
        VEC_PUSH(lines, xasprintf("%s%s", prefix, safe));
    }
}

void launch_report_failure(const struct judged_launch *launch, struct finding *finding)
{
    add_lines(&finding->details, "", launch->real->error);
}

/* What the scenario did to this launch, and to the folder that it found. */
static void cite_faults(const struct real_judge *judge, const struct judged_launch *launch,
                        struct finding *finding)
{
    const struct run *run = judge->run;
    int first = launch->continues ? launch->training->last_launch : launch->index;
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        if (record->launch < first || record->launch > launch->index ||
            (record->kind != RECORD_FAULT && record->kind != RECORD_DAMAGE &&
             record->kind != RECORD_POWER_LOST))
            continue;
        struct buffer line = {0};
        trace_describe(run, record, &line);
        VEC_PUSH(&finding->evidence, buffer_take(&line));
    }
}

/* Whether a fault made one of its operations fail. */
static bool met_error(const struct real_judge *judge, const struct judged_launch *launch,
                      bool only_reads)
{
    if (launch->real->fired.count == 0)
        return false;
    VEC_EACH (each, &judge->run->records) {
        const struct record *record = *each;
        if (record->launch == launch->index && record->kind == RECORD_FILE && record->injected &&
            (!only_reads || record->op == FILE_OP_OPEN || record->op == FILE_OP_READ ||
             record->op == FILE_OP_STAT || record->op == FILE_OP_LIST))
            return true;
    }
    return false;
}

/* Of a file of no known format, only the length tells that it was cut short. */
static bool has_short_file(const struct save_parts *expected, const struct save_parts *save)
{
    VEC_EACH (part, &save->parts) {
        const struct saved_part *whole = saved_find(expected, part->name);
        if (whole && part->kind == SAVED_BYTES && part->count < whole->count)
            return true;
    }
    return false;
}

/* A job may go on after a save that a fault spoiled. What is left of that one is no save. */
static void drop_spoiled_saves(struct judged_launch *launch)
{
    const struct save_reference *reference = &launch->training->reference->saves;
    size_t kept = 0;
    VEC_EACH (save, &launch->saves.saves) {
        bool whole = false;
        for (int number = 1; !whole && number <= reference_count(reference); number++)
            whole = save_is_whole(reference, number, save, true) ||
                    (save_is_whole(reference, number, save, false) &&
                     !has_short_file(reference_save(reference, number), save) &&
                     !has_short_file(reference_save(reference, reference_count(reference)), save));
        if (whole)
            launch->saves.saves.items[kept++] = *save;
        else
            saved_free(save);
    }
    launch->saves.saves.count = kept;
}

/* A job that goes on after a fault may save out of turn, or skip a save. */
static bool is_disturbed(const struct real_launch *real)
{
    return real->fired.count > 0 &&
           (real->outcome != OUTCOME_KILLED || real->fired.items[0].after < real->ops.end);
}

/* Whether a signal ended the launch, or some role that trains or evaluates did not run to its end.
 */
static bool was_stopped(const struct real_launch *real)
{
    VEC_EACH (process, &real->processes) {
        bool was_restarted = false;
        for (size_t later = process - real->processes.items + 1; later < real->processes.count;
             later++)
            was_restarted |= real->processes.items[later].role == process->role;
        if (process->end != PROCESS_EXITED && !was_restarted &&
            role_kind(&real->spec->job.cluster, process->role) != CKPTSIM_PS)
            return true;
    }
    return false;
}

static int judge_saves(struct real_judge *judge, struct judged_launch *launch)
{
    struct real_training *training = launch->training;
    struct real_reference *reference = training->reference;
    if (reference_read_saves(judge, reference, launch->real, &launch->saves) < 0)
        return -1;
    if (met_error(judge, launch, false))
        drop_spoiled_saves(launch);
    struct run_facts *facts = &launch->facts;
    facts->catalog = &training->catalog;
    facts->ended_well = launch->real->outcome == OUTCOME_COMPLETED;
    facts->was_finished = training->is_finished && !training->is_damaged;
    facts->result_agrees = judge->references->result_agrees;
    facts->line_agrees = judge->references->line_agrees;
    facts->is_disturbed = is_disturbed(launch->real);
    facts->was_stopped = was_stopped(launch->real);
    if (parting_save_was_read(launch)) {
        facts->parting_label = training->parting.label;
        facts->parting_follows = training->parting.follows;
    }
    if (launch_compare_result(judge, launch) < 0)
        return -1;
    saves_judge(&reference->saves, &launch->saves, facts, &launch->judgement);
    const struct save_judgement *judgement = &launch->judgement;
    if (judgement->diverged ? !judgement->is_weak : judgement->suspects.count == 0)
        return 0;
    int news = reference_confirm(judge, reference, training->reference_launch);
    if (news > 0) {
        save_judgement_free(&launch->judgement);
        saves_judge(&reference->saves, &launch->saves, facts, &launch->judgement);
    }
    return news < 0 ? -1 : 0;
}

static void check_hang(struct judged_launch *launch)
{
    const struct real_launch *real = launch->real;
    struct finding *finding = launch_add_finding(launch, INVARIANT_PROGRESS, REAL_HANGS,
                                                 "hangs: it has not ended after %s",
                                                 format_duration(real->time_limit).text);
    VEC_EACH (process, &real->processes) {
        if (process->end != PROCESS_STOPPED)
            continue;
        AUTO_FREE char *role =
            xasprintf("%s: ", role_name(&real->spec->job.cluster, process->role).text);
        for (size_t i = 0; i < process->waits.count && i < MOST_WAITS_SHOWN; i++)
            add_lines(&finding->details, role, process->waits.items[i]);
        if (process->waits.count > MOST_WAITS_SHOWN)
            VEC_PUSH(&finding->details, xasprintf("%sand %zu more wait", role,
                                                  process->waits.count - MOST_WAITS_SHOWN));
        if (process->last_lines && *process->last_lines)
            VEC_PUSH(&finding->details, xasprintf("%sits last lines were", role));
        add_lines(&finding->details, "  | ", process->last_lines);
    }
    finding->fix = "give every wait for a peer or a file a time limit; if the job is only slow, "
                   "raise watchdog";
}

/* The first file of a checkpoint that the launch changed or removed, or NULL. Free it. */
static char *find_changed_file(const struct judged_launch *launch)
{
    const struct op_range *ops = &launch->real->ops;
    const struct real_reference *reference = launch->training->reference;
    if (launch->saves.saves.count > 0)
        return xstrdup(launch->saves.saves.items[0].label);
    AUTO(disk_state_free) struct disk_state found;
    AUTO(disk_state_free) struct disk_state left;
    disk_state_after(ops->log, ops->first, &found);
    disk_state_after(ops->log, ops->end, &left);
    VEC_EACH (entry, &found.entries) {
        bool is_kept = S_ISDIR(entry->mode) ||
                       (reference && !save_layout_may_hold(reference->layout, entry->path));
        VEC_EACH (same, &left.entries)
            is_kept |= same->path_digest == entry->path_digest && same->digest == entry->digest;
        if (!is_kept)
            return xstrdup(entry->path);
    }
    return NULL;
}

static char *name_of(const struct whole_save *save)
{
    return xasprintf("save %d (%s)", save->number, save->label);
}

static void check_failure(struct judged_launch *launch)
{
    const struct real_launch *real = launch->real;
    const struct real_training *training = launch->training;
    AUTO_FREE char *changed = real->spec->may_refuse ? find_changed_file(launch) : NULL;
    launch->refused = real->spec->may_refuse && !changed;
    if (launch->refused || real->fired.count > 0 || !launch->continues)
        return;
    const struct whole_save *intact =
        training_newest_intact(training, &launch->facts.held, INT_MAX);
    AUTO_FREE char *name = intact ? name_of(intact) : NULL;
    struct finding *finding;
    if (changed)
        finding = launch_add_finding(launch, INVARIANT_RECOVERS, REAL_FAILS_AFTER_CHANGES,
                                     "fails, and has changed %s", changed);
    else if (intact)
        finding = launch_add_finding(launch, INVARIANT_RECOVERS, REAL_FAILS,
                                     "fails, although %s is intact", name);
    else if (!training->is_damaged)
        finding = launch_add_finding(launch, INVARIANT_RECOVERS, REAL_FAILS,
                                     "fails on what launch %d left", training->last_launch + 1);
    else
        return;
    launch_report_failure(launch, finding);
    finding->fix = changed ? "check a checkpoint before changing anything in its folder"
                   : training->is_damaged
                       ? "fall back to the checkpoint before one that cannot be loaded; if "
                         "stopping is what you want, say may_refuse: true"
                       : "give a checkpoint its name only once all of it is written, and pass "
                         "over what an unfinished save left";
}

static bool has_read_source(const struct real_launch *real)
{
    VEC_EACH (from, &real->spec->job.start.from)
        VEC_EACH (path, &real->read)
            if (path_is_in(real->spec, *path, from->dir))
                return true;
    return false;
}

static void check_resume_point(const struct real_judge *judge, struct judged_launch *launch)
{
    const struct real_training *training = launch->training;
    const file_digests *held = &launch->facts.held;
    const struct whole_save *intact = training_newest_intact(training, held, INT_MAX);
    const struct whole_save *owed = training_newest_acknowledged(training);
    bool is_lost = owed && (!intact || intact->number < owed->number);
    /* To the job, a save that it cannot read is a damaged one. */
    if (intact && !is_lost && met_error(judge, launch, true))
        intact = training_newest_intact(training, held, intact->number) ?: intact;
    const struct whole_save *due = is_lost ? owed : intact;
    int resumed = launch->judgement.resumed_from;
    if (!due || resumed >= due->number)
        return;
    AUTO_FREE char *from = save_reference_name(&training->reference->saves, resumed);
    AUTO_FREE char *name = name_of(due);
    bool is_warm_again = resumed <= 0 && has_read_source(launch->real);
    AUTO_FREE char *how = resumed > 0
                              ? xasprintf("resumes from %s", from)
                              : xstrdup(is_warm_again ? "starts warm again" : "starts over");
    struct finding *finding =
        is_lost ? launch_add_finding(launch, INVARIANT_DURABLE, REAL_FALLS_BACK,
                                     "%s: %s was whole, and is no longer", how, name)
                : launch_add_finding(launch, INVARIANT_NEWEST, REAL_FALLS_BACK,
                                     "%s, although %s is intact", how, name);
    finding->cause.reason = is_warm_again;
    finding->fix = is_lost ? "keep each checkpoint until the next is whole and synced"
                   : is_warm_again
                       ? "look for the run's own checkpoints first, and use the source only if "
                         "there are none"
                       : "resume from the newest checkpoint that can be loaded";
}

static void check_parting_save(const struct real_judge *judge, struct judged_launch *launch)
{
    if (launch->findings.count > 0 || met_error(judge, launch, true) ||
        !parting_save_is_ignored(launch))
        return;
    const struct real_training *training = launch->training;
    AUTO_FREE char *from =
        save_reference_name(&training->reference->saves, launch->judgement.resumed_from);
    launch_add_finding(launch, INVARIANT_NEWEST, REAL_IGNORES_PARTING_SAVE,
                       "resumes from %s, and never opens %s, which was saved later, on SIGTERM",
                       from, training->parting.label)
        ->fix = "save on SIGTERM where a resume looks, and update whatever points to the newest";
}

static bool has_restarted_a_role(const struct real_launch *real)
{
    return real->processes.count > (size_t)cluster_roles(&real->spec->job.cluster);
}

/* A role that is restarted within a launch resumes too. The saves that it makes again show where.
 */
static void check_restarts(const struct real_judge *judge, struct judged_launch *launch)
{
    const struct real_launch *real = launch->real;
    const struct real_reference *reference = launch->training->reference;
    const struct real_baseline *baseline = reference->baseline;
    if (!has_restarted_a_role(real) || met_error(judge, launch, true))
        return;
    /* Some programs save again what they have just loaded. */
    bool saves_again =
        baseline->resume_midway.saves.count + baseline->midway > baseline->first.saves.count;
    int newest = launch->continues ? launch->judgement.resumed_from : 0;
    for (size_t i = 0; i < launch->saves.saves.count; i++) {
        const struct save_parts *save = &launch->saves.saves.items[i];
        int number = launch->judgement.numbers[i], resumed = number - !saves_again;
        if (number == EXTRA_SAVE || !save_is_whole(&reference->saves, number, save, true))
            continue;
        if (i > 0 && resumed < newest) {
            AUTO_FREE char *again = save_reference_name(&reference->saves, number);
            AUTO_FREE char *due = save_reference_name(&reference->saves, newest);
            launch_add_finding(launch, INVARIANT_NEWEST, REAL_FALLS_BACK,
                               "makes %s again after a role is restarted, although %s was whole",
                               again, due)
                ->fix = "resume from the newest checkpoint that can be loaded";
            return;
        }
        if (save->found_at < real->marks.count && real->marks.items[save->found_at].is_whole)
            newest = number;
    }
}

static bool has_read_extra_save(const struct judged_launch *launch)
{
    if (launch->facts.parting_label)
        return true;
    VEC_EACH (file, &launch->training->catalog)
        VEC_EACH (digest, &launch->facts.read)
            if (file->save == EXTRA_SAVE && file->digest == *digest)
                return true;
    return false;
}

/*
 * The oracle takes the checkpoint to be sound, and looks for lost state. If the launch went on from
 * a damaged file, or from a save that was made out of turn, that is the likelier cause.
 */
static void blame_checkpoint(const struct judged_launch *launch, struct finding *finding)
{
    const struct real_launch *real = launch->real;
    const char *damaged = NULL, *missing = NULL;
    AUTO(disk_state_free) struct disk_state found;
    disk_state_after(real->ops.log, real->ops.first, &found);
    VEC_EACH (each, &real->damaged) {
        bool is_there = false;
        VEC_EACH (entry, &found.entries)
            is_there |= strcmp(entry->path, each->path) == 0;
        missing = is_there ? missing : each->path;
        damaged = strings_index(&real->read, each->path) >= 0 ? each->path : damaged;
    }
    const struct whole_save *intact =
        training_newest_intact(launch->training, &launch->facts.held, INT_MAX);
    if (launch->training->is_damaged && (damaged || missing) &&
        launch->judgement.resumed_from > (intact ? intact->number : 0)) {
        free(finding->summary);
        finding->summary = damaged ? xasprintf("diverges: it accepts %s, which is damaged", damaged)
                                   : xasprintf("diverges: it goes on without %s", missing);
        finding->fix =
            damaged ? "put the step or a checksum in every file, check it when loading, and fall "
                      "back to the checkpoint before"
                    : "require every file of a checkpoint, and fall back to the one before";
    } else if (finding->cause.symptom == SAVES_DIFFER && has_read_extra_save(launch)) {
        free(finding->summary);
        finding->summary =
            xstrdup("diverges after loading a save that a fault interrupted or set off");
        finding->fix = "save all state as of the end of one step: on a signal only set a flag, and "
                       "copy the state before a background save. Give a checkpoint its name only "
                       "once all of it is written";
    }
}

static void check_divergence(struct judged_launch *launch)
{
    struct save_judgement *judgement = &launch->judgement;
    const struct save_reference *reference = &launch->training->reference->saves;
    if (judgement->finding.cause.symptom == SAVES_END_EARLY && launch->real->fired.count > 0) {
        AUTO_FREE char *last = save_reference_name(reference, reference_count(reference));
        launch_add_finding(launch, INVARIANT_DURABLE, REAL_LOSES_LAST_SAVE,
                           "exits with status 0, although its last save, %s, is lost", last)
            ->fix = "stop with an error when the last save fails";
        return;
    }
    struct finding *finding = VEC_ADD(&launch->findings);
    *finding = judgement->finding;
    AUTO_FREE char *cause = finding->summary;
    /* The oracle speaks of a resume, and there was none unless a role was restarted. */
    bool resumed = launch->continues || has_restarted_a_role(launch->real);
    if (!launch->continues && judgement->save > 0 && finding->cause.symptom != SAVES_END_EARLY &&
        finding->cause.symptom != SAVES_END_LATE) {
        free(finding->details.items[0]);
        finding->details.items[0] = xasprintf("in save %d:", judgement->save);
    }
    if (finding->cause.symptom == SAVES_LOSE_FINAL_MODEL) {
        finding->summary = xasprintf("loses its final model: %s", cause);
    } else if (resumed && !launch->continues && finding->cause.symptom == SAVES_DIFFER) {
        finding->summary = xstrdup("diverges after a role is restarted");
        finding->fix = "when any role is restarted, take all of them back to one checkpoint, with "
                       "all its state, or to the start if there is none";
    } else {
        finding->summary = resumed ? xasprintf("diverges: %s", cause)
                                   : xstrdup("diverges from the uninterrupted run");
        blame_checkpoint(launch, finding);
    }
    finding->launch = launch->index;
    finding->save = judgement->save;
    VEC_EACH (part, &judgement->parts)
        VEC_PUSH(&finding->parts, xstrdup(*part));
    judgement->finding = (struct finding){0};
}

int launch_judge(struct real_judge *judge, struct judged_launch *launch)
{
    bool has_reference = launch->training->reference != NULL;
    if (has_reference && judge_saves(judge, launch) < 0)
        return -1;
    if (launch->real->outcome == OUTCOME_HANG)
        check_hang(launch);
    if (launch->real->outcome == OUTCOME_FAILED)
        check_failure(launch);
    if (has_reference && launch->is_comparable) {
        if (launch->continues && launch->judgement.knows_start) {
            check_resume_point(judge, launch);
            check_parting_save(judge, launch);
        }
        check_restarts(judge, launch);
        if (launch->judgement.diverged)
            check_divergence(launch);
        launch_check_result(launch);
    }
    VEC_EACH (finding, &launch->findings)
        cite_faults(judge, launch, finding);
    return 0;
}

void judged_launch_free(struct judged_launch *launch)
{
    run_saves_free(&launch->saves);
    free(launch->result_difference);
    VEC_FREE(&launch->facts.held);
    VEC_FREE(&launch->facts.read);
    save_judgement_free(&launch->judgement);
    VEC_EACH (finding, &launch->findings)
        finding_free(finding);
    VEC_FREE(&launch->findings);
}
