#include "sim/search/crashtest/trial.h"

#include <stdio.h>

#include "sim/base/fs.h"
#include "sim/base/text.h"

enum { MOST_RESTARTS = 3 };

#define COPY_TEXT(array, text) snprintf(array, sizeof(array), "%s", text)

const char *verdict_name(enum resume_verdict verdict)
{
    static const char *const names[] = {"clean", "resume_failed", "diverged", "lost_work", "hang"};
    return names[verdict];
}

enum invariant verdict_invariant(enum resume_verdict verdict)
{
    static const enum invariant invariants[] = {NO_INVARIANT, INVARIANT_RECOVERS,
                                                INVARIANT_EQUIVALENT, INVARIANT_NEWEST,
                                                INVARIANT_PROGRESS};
    return invariants[verdict];
}

/* Lines that do not fit are left out whole. Names come from users' files, and may hold anything. */
static void pack_lines(const strings *lines, char *list, size_t size)
{
    size_t used = 0;
    *list = '\0';
    VEC_EACH (line, lines) {
        char *safe = printable(*line);
        if (used + strlen(safe) + 1 < size)
            used += snprintf(list + used, size - used, "%s\n", safe);
        free(safe);
    }
}

void blame_lines(const char *list, strings *lines)
{
    for (; *list; list = strchr(list, '\n') + 1)
        VEC_PUSH(lines, xstrndup(list, strcspn(list, "\n")));
}

void blame_pack(const struct finding *finding, const strings *parts, int save,
                struct trial_blame *blame)
{
    *blame = (struct trial_blame){finding->cause, save, finding->fix};
    char *summary = printable(finding->summary ?: "");
    COPY_TEXT(blame->summary, summary);
    free(summary);
    pack_lines(&finding->details, blame->details, sizeof blame->details);
    pack_lines(parts, blame->parts, sizeof blame->parts);
}

/* A resume with what its saves and its result show. */
struct judged_resume {
    struct run_saves saves;
    struct save_judgement judgement;
    char *difference;    /* of the result, or NULL */
    char *harmless_line; /* the same, where that is no finding */
    bool result_agrees;
    enum resume_verdict verdict;
};

static void judged_free(struct judged_resume *judged)
{
    run_saves_free(&judged->saves);
    save_judgement_free(&judged->judgement);
    free(judged->difference);
    free(judged->harmless_line);
}

/* A resume with no steps left owes no line, though a line that the user named must be right. */
static bool is_excused(const struct crash_reference *reference, const struct resume *resume,
                       const struct save_judgement *judgement)
{
    const struct crashtest_options *options = reference->subject->options;
    return judgement->resumed_from == (int)reference->places.count && !options->result_file &&
           !options->result_command && (!options->result_regex || !resume->result.text);
}

/* A tolerance that no trained value can use was given for the last line. */
static bool is_tolerance_for_line(const struct save_reference *saves)
{
    VEC_EACH (traits, &saves->traits)
        if (traits->is_trained && (traits->kind == SAVED_FLOATS || traits->kind == SAVED_FLOAT))
            return false;
    return saves->rules.tolerance > 0;
}

/*
 * A line that nobody named may rightly depend on the launch, as its mean loss does. That excuses it
 * only where the saves show the same training.
 */
static bool may_depend_on_launch(const struct crash_reference *reference,
                                 const struct resume *resume, const struct judged_resume *judged)
{
    const char *line = resume->result.text ?: "";
    return !subject_names_result(reference->subject) && !judged->judgement.diverged &&
           judged->judgement.trained_compared > 0 && !is_tolerance_for_line(&reference->saves) &&
           save_reference_compares_all(&reference->saves) &&
           text_differs_by_launch(reference->baseline->result.text, line);
}

static int judge(const struct crash_reference *reference, const save_catalog *catalog,
                 const struct resume *resume, bool was_finished, struct judged_resume *judged,
                 struct error *error)
{
    const struct traced_end *end = &resume->recording.end;
    *judged =
        (struct judged_resume){.verdict = end->timed_out ? VERDICT_HANG : VERDICT_RESUME_FAILED};
    if (!traced_end_is_success(end))
        return 0;
    if (crash_reference_read(reference, resume, &judged->saves, error) < 0)
        return -1;
    if (crash_reference_uses_result(reference)) {
        judged->difference = result_difference(&reference->baseline->result, &resume->result,
                                               &reference->saves.rules);
        judged->result_agrees = !judged->difference;
    }
    /* With a tolerance, the user has said that the last line is what counts. */
    bool is_named =
        subject_names_result(reference->subject) || reference->saves.rules.tolerance > 0;
    const struct run_facts facts = {catalog,
                                    resume->held,
                                    resume->read,
                                    .ended_well = true,
                                    .was_finished = was_finished,
                                    .line_agrees = judged->result_agrees &&
                                                   text_is_precise(resume->result.text),
                                    .result_agrees = is_named && judged->result_agrees};
    saves_judge(&reference->saves, &judged->saves, &facts, &judged->judgement);
    if (is_excused(reference, resume, &judged->judgement)) {
        free(judged->difference);
        judged->difference = NULL;
    }
    if (judged->difference && may_depend_on_launch(reference, resume, judged)) {
        judged->harmless_line = judged->difference;
        judged->difference = NULL;
    }
    judged->verdict =
        judged->judgement.diverged || judged->difference ? VERDICT_DIVERGED : VERDICT_CLEAN;
    return 0;
}

static void note_ending(const struct resume *resume, const struct judged_resume *judged,
                        struct trial_outcome *outcome)
{
    outcome->verdict = judged->verdict;
    outcome->end = resume->recording.end;
    outcome->is_weak =
        judged->judgement.diverged ? judged->judgement.is_weak : !!judged->difference;
    COPY_TEXT(outcome->stderr_excerpt, resume->stderr_excerpt);
    COPY_TEXT(outcome->difference, judged->difference ?: "");
}

static void note_reads(const struct plan *plan, const struct resume *resume,
                       struct trial_outcome *outcome)
{
    const struct disk_state *folder = &resume->folder;
    VEC_EACH (entry, &folder->entries) {
        bool opened = names_find(&resume->opened, entry->path) >= 0;
        if (entry->ignored && opened)
            COPY_TEXT(outcome->read_ignored, entry->path);
        if (entry->ignored ||
            (folder->log == plan->recording->log && !plan_run_wrote(plan, entry->node)))
            continue;
        outcome->opened_data |= opened;
        outcome->read_data |= names_find(&resume->read_from, entry->path) >= 0;
    }
    COPY_TEXT(outcome->read_leftover, resume->reads.read_leftover ?: "");
}

/* The verdict may rest on files that the resume never read, and states must not merge over those.
 */
static void add_our_own_reads(const struct crash_reference *reference, struct resume *resume,
                              const real_saves *saves, const struct save_judgement *judgement)
{
    bool used_held = judgement->used_held;
    struct read_set *reads = &resume->reads;
    struct disk_state before;
    disk_state_after(resume->recording.log, resume->recording.first_op, &before);
    VEC_EACH (entry, &before.entries) {
        bool counts = used_held && save_layout_may_hold(&reference->layout, entry->path);
        /* A file of a save that was only added to keeps what it held. */
        VEC_EACH (save, saves)
            VEC_EACH (file, &save->files)
                counts |= file->node == entry->node && !read_set_was_emptied(reads, entry->path);
        if (counts)
            read_set_add(reads, ACCESS_CONTENT, entry->path);
    }
    /* Another state may hold the last save where this one has no file at all. */
    VEC_EACH (path, &reference->plan->paths)
        if (used_held && save_layout_may_hold(&reference->layout, path->text))
            read_set_add(reads, ACCESS_CONTENT, path->text);
    VEC_EACH (path, &reference->layout.finals)
        if (judgement->used_finals)
            read_set_add(reads, ACCESS_CONTENT, *path);
    disk_state_free(&before);
}

/* What the second resume saw of the crash state, under the names that it had there. */
static void add_second_reads(struct resume *first, const struct resume *second)
{
    read_set_add_all(&first->reads, &second->reads);
    struct disk_state before;
    disk_state_after(first->recording.log, first->recording.first_op, &before);
    VEC_EACH (now, &second->folder.entries)
        VEC_EACH (then, &before.entries)
            for (int kind = ACCESS_LISTING; now->node == then->node && kind <= ACCESS_DATA; kind++)
                if (read_set_has(&second->reads, kind, now->path))
                    read_set_add(&first->reads, kind, then->path);
    disk_state_free(&before);
}

static char *describe_second(const struct crash_reference *reference,
                             const struct judged_resume *judged, enum resume_verdict verdict)
{
    if (verdict != VERDICT_LOST_WORK)
        return xstrdup(verdict == VERDICT_DIVERGED ? "diverges"
                       : verdict == VERDICT_HANG   ? "hangs"
                                                   : "fails");
    char *from = save_reference_name(&reference->saves, judged->judgement.resumed_from);
    char *text = xasprintf("goes back to %s", from);
    free(from);
    return text;
}

struct restart {
    const struct crash_reference *reference;
    struct resume *first;
    const struct judged_resume *judged;
    const struct suspect_save *suspect;
    size_t after; /* operations of the first resume */
};

static int blame_restart(const struct restart *restart, const struct resume *second,
                         const struct judged_resume *judged, struct trial_outcome *outcome,
                         struct error *error)
{
    note_ending(second, judged, outcome);
    outcome->by_restart = true;
    char *how = describe_second(restart->reference, judged, judged->verdict);
    struct finding finding;
    suspect_save_finding(restart->suspect, restart->judged->judgement.resumed_from,
                         verdict_invariant(judged->verdict), how, &finding);
    blame_pack(&finding, &restart->suspect->parts, restart->suspect->save, &outcome->blame);
    finding_free(&finding);
    free(how);
    char *kept = resume_kept_path(restart->reference->subject, second->request.id, "state");
    int status =
        fs_remove_tree(kept, error) < 0 ? -1 : disk_state_write(&second->folder, kept, error);
    free(kept);
    return status;
}

static int run_restart(const struct restart *restart, struct trial_outcome *outcome,
                       struct error *error)
{
    const struct crash_reference *reference = restart->reference;
    struct resume_request request = restart->first->request;
    request.kind = LAUNCH_RESUME;
    request.sees_reads = false;
    request.id = restart_id(request.id);
    struct disk_state folder;
    disk_state_after(restart->first->recording.log, restart->after, &folder);
    save_catalog catalog = {0};
    save_catalog_add(&catalog, &reference->saves, &reference->saves.run, NULL);
    save_catalog_add(&catalog, &reference->saves, &restart->judged->saves,
                     restart->judged->judgement.numbers);
    struct resume second;
    struct judged_resume judged = {0};
    int status = resume_run(&second, reference->subject, folder, request, error);
    if (status == 0)
        status = judge(reference, &catalog, &second, false, &judged, error);
    if (status == 0) {
        outcome->restarts++;
        add_second_reads(restart->first, &second);
        if (judged.verdict == VERDICT_CLEAN &&
            judged.judgement.resumed_from < restart->suspect->save)
            judged.verdict = VERDICT_LOST_WORK;
        if (judged.verdict != VERDICT_CLEAN)
            status = blame_restart(restart, &second, &judged, outcome, error);
    }
    judged_free(&judged);
    resume_free(&second);
    VEC_FREE(&catalog);
    return status;
}

static int test_suspects(const struct crash_reference *reference, struct resume *resume,
                         const struct judged_resume *judged, const real_saves *saves,
                         struct trial_outcome *outcome, struct error *error)
{
    int status = 0;
    VEC_EACH (suspect, &judged->judgement.suspects) {
        if (status < 0 || outcome->verdict != VERDICT_CLEAN || outcome->restarts == MOST_RESTARTS)
            break;
        if (!*outcome->harmless_detail)
            COPY_TEXT(outcome->harmless_detail, suspect->details.items[0]);
        if (!suspect->needs_restart)
            continue;
        size_t after = saves->items[judged->saves.saves.items[suspect->index].found_at].rest;
        status = run_restart(&(struct restart){reference, resume, judged, suspect, after}, outcome,
                             error);
    }
    return status;
}

/* A resumed run that has forgotten which saves there are may prune the wrong one. */
static int test_last_save_remains(const struct crash_reference *reference, struct resume *resume,
                                  const struct judged_resume *judged, const real_saves *saves,
                                  struct trial_outcome *outcome, struct error *error)
{
    size_t written = judged->saves.saves.count;
    if (written == 0 || outcome->verdict != VERDICT_CLEAN ||
        reference->cleaned_up_after != SIZE_MAX)
        return 0;
    const struct disk_log *log = resume->recording.log;
    VEC_EACH (file, &saves->items[judged->saves.saves.items[written - 1].found_at].files) {
        if (!file->is_read || disk_is_named(log, file->node))
            continue;
        struct suspect_save suspect = {written - 1, judged->judgement.numbers[written - 1],
                                       .is_removed = true};
        VEC_PUSH(&suspect.details, xasprintf("%s is removed before the run ends", file->path));
        const struct restart restart = {reference, resume, judged, &suspect, disk_log_length(log)};
        int status = run_restart(&restart, outcome, error);
        strings_free(&suspect.details);
        return status;
    }
    return 0;
}

static void note_judgement(const struct judged_resume *judged, struct trial_outcome *outcome)
{
    const struct save_judgement *judgement = &judged->judgement;
    outcome->from_save = judgement->resumed_from;
    COPY_TEXT(outcome->harmless_line, judged->harmless_line ?: "");
    COPY_TEXT(outcome->other_output, judgement->other_output ?: "");
    outcome->saves_differ = judgement->diverged;
    outcome->extra_saves = judgement->extra_saves;
    outcome->compared_saves = judgement->resumed_from > 0 && judgement->trained_compared > 0;
    outcome->compared_result = judgement->resumed_from > 0 && judged->result_agrees;
    if (judgement->diverged) {
        blame_pack(&judgement->finding, &judgement->parts, judgement->save, &outcome->blame);
    } else if (judged->difference && judgement->suspects.count > 0) {
        const struct suspect_save *suspect = judgement->suspects.items;
        struct finding finding = {0};
        suspect_save_details(suspect, judgement->resumed_from, &finding.details);
        blame_pack(&finding, &suspect->parts, suspect->save, &outcome->blame);
        finding_free(&finding);
    }
}

int trial_judge(const struct crash_reference *reference, struct resume *resume, bool was_finished,
                struct trial_outcome *outcome, struct error *error)
{
    *outcome = (struct trial_outcome){.said_resumed = resume->said_resumed,
                                      .said_step = resume->said_step};
    note_reads(reference->plan, resume, outcome);
    struct judged_resume judged;
    int status = judge(reference, &reference->catalog, resume, was_finished, &judged, error);
    note_ending(resume, &judged, outcome);
    if (status == 0 && traced_end_is_success(&outcome->end)) {
        real_saves saves;
        saves_find(&reference->layout, recording_range(&resume->recording), &saves);
        note_judgement(&judged, outcome);
        add_our_own_reads(reference, resume, &saves, &judged.judgement);
        status = test_suspects(reference, resume, &judged, &saves, outcome, error);
        if (status == 0)
            status = test_last_save_remains(reference, resume, &judged, &saves, outcome, error);
        saves_free(&saves);
    }
    judged_free(&judged);
    return status;
}
