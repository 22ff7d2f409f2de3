/* The verdict on a run's saves: a finding, suspects, or neither. */
#include <math.h>

#include "sim/check/saves/internal.h"
#include "sim/check/saves/words.h"
#include "sim/history/name_pattern.h"

enum { DETAILS_SHOWN = 3 };

struct save_judge {
    const struct save_reference *reference;
    const struct run_saves *run;
    const struct run_facts *facts;
    struct save_judgement *judgement;
    struct digest_map suspected; /* the shapes of names, since a history has a new one each save */
    bool suspected_label;
    /* The first save in which a counter differs or a part looks fresh, though the weights agree. */
    struct save_comparison early;
    int early_number;
    /* The first number that a resume reads and that differs. It may explain another ending. */
    struct part_difference stray;
    int stray_number;
};

static void add_suspect(struct save_judge *judge, size_t index,
                        const struct save_comparison *comparison)
{
    const struct save_parts *save = &judge->run->saves.items[index];
    struct suspect_save suspect = {index, judge->judgement->numbers[index]};
    VEC_EACH (file, &save->files)
        if (file->damage &&
            !saved_find(reference_save(judge->reference, suspect.save), file->name)) {
            VEC_PUSH(&suspect.details, xasprintf("%s %s", file->name, file->damage));
            suspect.needs_restart = true;
        }
    VEC_EACH (difference, &comparison->differences) {
        if (digest_map_find(&judge->suspected, name_shape(difference->name)))
            continue;
        VEC_PUSH(&suspect.parts, xstrdup(difference->name));
        if (suspect.details.count < DETAILS_SHOWN)
            VEC_PUSH(&suspect.details, difference_describe(difference));
        suspect.needs_restart |= difference->is_read;
    }
    const char *label = reference_save(judge->reference, suspect.save)->label;
    AUTO_FREE char *undated = name_without_numbers(label, 0);
    AUTO_FREE char *own_undated = name_without_numbers(save->label, 0);
    if (judge->reference->labels_are_stable && !judge->suspected_label &&
        (strcmp(undated, own_undated) != 0 || strlen(label) != strlen(save->label))) {
        VEC_PUSH(&suspect.details, xasprintf("it is named %s, not %s", save->label, label));
        suspect.needs_restart = judge->suspected_label = true;
    }
    VEC_EACH (name, &suspect.parts)
        digest_map_put(&judge->suspected, name_shape(*name), 0);
    if (suspect.details.count > 0)
        VEC_PUSH(&judge->judgement->suspects, suspect);
}

static bool rests_on_no_array(const struct save_comparison *comparison)
{
    VEC_EACH (difference, &comparison->differences)
        if (difference->is_finding && difference->expected->kind == SAVED_FLOATS)
            return false;
    return true;
}

static void note_stray(struct save_judge *judge, const struct save_comparison *found, int number)
{
    VEC_EACH (difference, &found->differences)
        if (!judge->stray_number && difference->is_read && difference->expected &&
            difference->actual && !isnan(difference->expected->number) &&
            save_reference_traits(judge->reference, difference->name)->changes) {
            judge->stray = *difference;
            judge->stray_number = number;
        }
}

static void judge_save(struct save_judge *judge, size_t index)
{
    struct save_judgement *judgement = judge->judgement;
    int number = judgement->numbers[index];
    struct save_comparison found = save_compare(
        judge->reference, number, &judge->run->saves.items[index], judge->facts->result_agrees);
    blame_sort(&found);
    /* A save of what was just loaded shows nothing of how the training goes on. */
    if (number > judgement->resumed_from)
        judgement->trained_compared += found.weights_compared;
    if (found.findings > 0) {
        judgement->is_weak = rests_on_no_array(&found);
        if (judge->early_number)
            blame_differences(judge->reference, &judge->early, judge->early_number, judgement);
        else
            blame_differences(judge->reference, &found, number, judgement);
    } else {
        add_suspect(judge, index, &found);
        note_stray(judge, &found, number);
        if (!judge->early_number && found.differences.count > 0 &&
            found.differences.items[0].rank <= BLAME_COUNTER) {
            judge->early = found;
            judge->early_number = number;
            return;
        }
    }
    VEC_FREE(&found.differences);
}

static bool reached_last_save(const struct save_judge *judge)
{
    int count = reference_count(judge->reference);
    for (size_t i = 0; i < judge->run->saves.count; i++)
        if (judge->judgement->numbers[i] == count)
            return true;
    return judge->judgement->resumed_from == count;
}

/* Whatever came between, a run that ends well must leave the last save's trained values. */
static void judge_ending(struct save_judge *judge)
{
    const struct save_reference *reference = judge->reference;
    const struct run_facts *facts = judge->facts;
    struct save_judgement *judgement = judge->judgement;
    int count = reference_count(reference);
    size_t written = judge->run->saves.count;
    if (count == 0 || !reference->count_is_stable)
        return;
    if (written == 0) {
        if (catalog_has_whole(facts->catalog, &facts->read, count))
            return;
        judgement->used_held = true;
        if (judgement->read_unknown &&
            (facts->line_agrees || facts->result_agrees || reference->rules.skips_trained))
            return;
        if (!catalog_has_whole(facts->catalog, &facts->held, count) && !facts->was_finished)
            blame_ending(reference, SAVES_END_EARLY, NULL, judgement);
        return;
    }
    int number = judgement->numbers[written - 1];
    struct save_comparison last =
        save_compare(reference, count, &judge->run->saves.items[written - 1], facts->result_agrees);
    blame_sort(&last);
    bool is_short = last.counters_behind > 0 && last.counters_ahead + last.counters_same == 0;
    bool is_wrong = number == EXTRA_SAVE && last.findings > 0 && !is_short;
    if (is_wrong && (last.counters_ahead > 0 || reached_last_save(judge)))
        blame_ending(reference, SAVES_END_LATE, &last, judgement);
    else if (is_wrong)
        blame_differences(reference, &last, count, judgement);
    else if (number != EXTRA_SAVE && number < count && judgement->resumed_from < count &&
             last.differences.count > 0)
        blame_ending(reference, SAVES_END_EARLY, NULL, judgement);
    judgement->is_weak = judgement->diverged && rests_on_no_array(&last);
    VEC_FREE(&last.differences);
}

/* An export of the weights that were just loaded shows nothing of how the training goes on. */
static bool exports_what_it_loaded(const struct save_judge *judge)
{
    const struct save_reference *reference = judge->reference;
    if (judge->judgement->resumed_from < 1)
        return false;
    VEC_EACH (output, &judge->run->outputs.parts) {
        const struct part_traits *traits = output_traits(reference, output->name);
        bool was_loaded = !traits || !traits->is_trained;
        VEC_EACH (part, &reference_save(reference, judge->judgement->resumed_from)->parts)
            was_loaded |= part->digest == output->digest;
        if (!was_loaded)
            return false;
    }
    return true;
}

static void judge_outputs(struct save_judge *judge)
{
    struct save_comparison found =
        save_compare(judge->reference, 0, &judge->run->outputs, judge->facts->result_agrees);
    if (!exports_what_it_loaded(judge))
        judge->judgement->trained_compared += found.weights_compared;
    size_t kept = 0;
    VEC_EACH (difference, &found.differences)
        if (difference->is_finding)
            found.differences.items[kept++] = *difference;
        else if (!judge->judgement->other_output && difference->expected &&
                 !words_name_a_log(difference->name))
            judge->judgement->other_output = difference_describe(difference);
    found.differences.count = kept;
    if (kept > 0 && judge->early_number)
        blame_differences(judge->reference, &judge->early, judge->early_number, judge->judgement);
    else if (kept > 0)
        blame_differences(judge->reference, &found, 0, judge->judgement);
    judge->judgement->is_weak = kept > 0 && rests_on_no_array(&found);
    VEC_FREE(&found.differences);
}

void saves_judge(const struct save_reference *reference, const struct run_saves *run,
                 const struct run_facts *facts, struct save_judgement *judgement)
{
    *judgement = (struct save_judgement){0};
    struct save_judge judge = {reference, run, facts, judgement};
    saves_align(reference, run, facts, judgement);
    for (size_t i = 0; i < run->saves.count && !judgement->diverged; i++)
        if (judgement->numbers[i] != EXTRA_SAVE)
            judge_save(&judge, i);
    bool saves_agree = !judgement->diverged;
    if (facts->ended_well && !judgement->diverged)
        judge_ending(&judge);
    if (facts->ended_well && !judgement->diverged)
        judge_outputs(&judge);
    if (facts->ended_well && !judgement->diverged && !facts->was_stopped)
        final_model_judge(reference, run, judgement);
    if (saves_agree && judgement->diverged && judge.stray_number &&
        judgement->finding.cause.symptom != SAVES_LOSE_STATE)
        blame_earlier(&judge.stray, judge.stray_number, judgement);
    VEC_FREE(&judge.early.differences);
    digest_map_free(&judge.suspected);
}

void save_judgement_free(struct save_judgement *judgement)
{
    VEC_EACH (suspect, &judgement->suspects) {
        strings_free(&suspect->parts);
        strings_free(&suspect->details);
    }
    VEC_FREE(&judgement->suspects);
    free(judgement->numbers);
    free(judgement->other_output);
    strings_free(&judgement->parts);
    finding_free(&judgement->finding);
}
