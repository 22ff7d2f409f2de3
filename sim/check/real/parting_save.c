/*
 * The save that a job makes when it is told to stop. The uninterrupted run has none like it, and it
 * often has a name of its own, so it is known by holding the parts that every other save holds.
 */
#include <math.h>
#include <sys/param.h>

#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/history/name_pattern.h"

/* A part that is a whole file has only that file's name. */
static const char *name_within_file(const struct save_parts *save, const struct saved_part *part)
{
    const char *file = save->files.items[part->file].name;
    size_t length = strlen(file);
    return strncmp(part->name, file, length) == 0 && part->name[length] == '/' ? part->name + length
                                                                               : part->name;
}

static bool is_namesake(const struct save_parts *save, const struct saved_part *part,
                        const struct save_parts *usual, const struct saved_part *wanted)
{
    return strcmp(name_within_file(save, part), name_within_file(usual, wanted)) == 0 &&
           part->kind == wanted->kind && !save->files.items[part->file].damage &&
           (wanted->kind != SAVED_FLOATS || part->count >= wanted->count);
}

/* Such a file as the best model so far is written without any signal too. */
static bool is_usual_output(const struct save_reference *reference, const char *name)
{
    VEC_EACH (file, &reference->run.outputs.files)
        if (name_shape(file->name) == name_shape(name))
            return true;
    return false;
}

/* Whether `save` has all that a resume needs of save `number`, and has trained on from there. */
static bool is_whole_and_later(const struct save_reference *reference, int number,
                               const struct save_parts *save, file_digests *digests)
{
    const struct save_parts *usual = reference_save(reference, MAX(number, 1));
    AUTO_FREE bool *is_taken = xcalloc(save->parts.count + 1, sizeof *is_taken);
    bool has_counter = false, is_ahead = false, has_trained = false;
    VEC_EACH (wanted, &usual->parts) {
        const struct part_traits *traits = save_reference_traits(reference, wanted->name);
        bool counts = traits->is_counter && !isnan(wanted->number);
        if (!traits->is_read || !traits->changes || !(traits->is_trained || counts))
            continue;
        size_t i = 0;
        while (i < save->parts.count &&
               (is_taken[i] || !is_namesake(save, &save->parts.items[i], usual, wanted) ||
                is_usual_output(reference, save->files.items[save->parts.items[i].file].name)))
            i++;
        if (i == save->parts.count)
            return false;
        const struct saved_part *part = &save->parts.items[i];
        is_taken[i] = true;
        has_counter |= counts;
        is_ahead |= counts && part->number > (number > 0 ? wanted->number : 0);
        if (!traits->is_trained)
            continue;
        has_trained |= number > 0 && !traits->is_unstable && part->digest != wanted->digest;
        VEC_PUSH(digests, save->files.items[part->file].digest);
    }
    return digests->count > 0 && (has_counter ? is_ahead : has_trained);
}

/* A job that was killed before it had finished saving owes nothing. */
static bool left_by_itself(const struct real_launch *real)
{
    bool was_told = false;
    VEC_EACH (process, &real->processes) {
        if (process->end == PROCESS_KILLED)
            return false;
        was_told |= process->end == PROCESS_TERMINATED;
    }
    return was_told && real->outcome != OUTCOME_COMPLETED;
}

static const char *file_with_digest(const struct save_parts *save, uint64_t digest)
{
    VEC_EACH (file, &save->files)
        if (file->digest == digest)
            return file->name;
    return save->label;
}

void parting_save_note(struct real_training *training, const struct judged_launch *launch)
{
    struct parting_save *parting = &training->parting;
    parting_save_free(parting);
    if (!left_by_itself(launch->real))
        return;
    int newest = launch->continues ? MAX(launch->judgement.resumed_from, 0) : 0;
    VEC_EACH (save, &training->saves)
        newest = MAX(newest, save->launch == launch->index ? save->number : 0);
    size_t count = launch->saves.saves.count;
    const struct save_parts *outputs = &launch->saves.outputs;
    const struct save_parts *last = count > 0 && launch->judgement.numbers[count - 1] == EXTRA_SAVE
                                        ? &launch->saves.saves.items[count - 1]
                                        : outputs;
    if (is_whole_and_later(&training->reference->saves, newest, last, &parting->digests))
        parting->label = xstrdup(last == outputs ? file_with_digest(last, parting->digests.items[0])
                                                 : last->label);
    parting->follows = newest;
}

bool parting_save_was_read(const struct judged_launch *launch)
{
    const struct parting_save *parting = &launch->training->parting;
    VEC_EACH (digest, &parting->digests)
        if (parting->label && file_digests_have(&launch->facts.read, *digest))
            return true;
    return false;
}

bool parting_save_is_ignored(const struct judged_launch *launch)
{
    const struct parting_save *parting = &launch->training->parting;
    if (!parting->label || launch->training->is_damaged ||
        launch->judgement.resumed_from > parting->follows)
        return false;
    VEC_EACH (digest, &parting->digests)
        if (!file_digests_have(&launch->facts.held, *digest) ||
            file_digests_have(&launch->facts.read, *digest))
            return false;
    return true;
}

void parting_save_free(struct parting_save *parting)
{
    free(parting->label);
    VEC_FREE(&parting->digests);
    *parting = (struct parting_save){0};
}
