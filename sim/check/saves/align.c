/* Which save of the uninterrupted run each save of another run is, and so where that resumed. */
#include <sys/param.h>

#include "sim/check/saves/internal.h"

static void catalog_add_save(save_catalog *catalog, const struct save_reference *reference,
                             const struct save_parts *save, int number)
{
    size_t group = catalog->count;
    bool *listed = xcalloc(save->files.count + 1, sizeof *listed);
    /* Files that a resume reads come before others, and trained values before other changes. */
    for (int choice = 0; choice < 4 && catalog->count == group; choice++)
        VEC_EACH (part, &save->parts) {
            const struct part_traits *traits = save_reference_traits(reference, part->name);
            const struct digested_file *file = &save->files.items[part->file];
            if (listed[part->file] || (traits && !traits->changes) ||
                (choice < 2 && !file->is_read) ||
                (choice % 2 == 0 && !(traits ? traits->is_trained : part->kind == SAVED_FLOATS)))
                continue;
            listed[part->file] = true;
            VEC_PUSH(catalog, {file->digest, number, group});
        }
    free(listed);
}

void save_catalog_add(save_catalog *catalog, const struct save_reference *reference,
                      const struct run_saves *run, const int *numbers)
{
    for (size_t i = 0; i < run->saves.count; i++)
        catalog_add_save(catalog, reference, &run->saves.items[i],
                         numbers ? numbers[i] : (int)i + 1);
}

bool file_digests_have(const file_digests *files, uint64_t digest)
{
    VEC_EACH (each, files)
        if (*each == digest)
            return true;
    return false;
}

bool catalog_has_whole(const save_catalog *catalog, const file_digests *files, int save)
{
    for (size_t i = 0; i < catalog->count;) {
        const struct cataloged_file *first = &catalog->items[i];
        bool whole = first->save == save;
        for (; i < catalog->count && catalog->items[i].group == first->group; i++)
            whole = whole && file_digests_have(files, catalog->items[i].digest);
        if (whole)
            return true;
    }
    return false;
}

static bool has_read(const struct run_facts *facts, int save)
{
    VEC_EACH (entry, facts->catalog)
        if (entry->save == save && file_digests_have(&facts->read, entry->digest))
            return true;
    return false;
}

/* 0 if it read none. A save that it read whole comes before one that it only began on. */
static int newest_read(const struct run_facts *facts, int count)
{
    for (int save = count; save > 0; save--)
        if (catalog_has_whole(facts->catalog, &facts->read, save))
            return save;
    int save = count;
    while (save > 0 && !has_read(facts, save))
        save--;
    return save;
}

/* From the weakest evidence that a save is a certain one to the strongest. */
enum likeness { UNLIKE, SAME_COUNTERS, SAME_LABEL, SAME_TRAINED, IDENTICAL };

static bool has_unique_label(const struct save_reference *reference, int number, const char *label)
{
    int matches = 0;
    VEC_EACH (save, &reference->run.saves)
        matches += strcmp(save->label, label) == 0;
    return matches == 1 && reference->labels_are_stable && strpbrk(label, "0123456789") &&
           strcmp(reference_save(reference, number)->label, label) == 0;
}

static enum likeness likeness(const struct save_reference *reference, int number,
                              const struct save_parts *save)
{
    struct save_comparison found = save_compare(reference, number, save, false);
    bool identical = found.differences.count == 0 && found.changing_same > 0;
    VEC_FREE(&found.differences);
    if (identical)
        return IDENTICAL;
    if (found.trained_same > 0 && found.trained_different == 0)
        return SAME_TRAINED;
    if (has_unique_label(reference, number, save->label))
        return SAME_LABEL;
    return found.counters_same > 0 && found.counters_ahead + found.counters_behind == 0
               ? SAME_COUNTERS
               : UNLIKE;
}

/* Of several that are equally alike, the one nearest to `expected`, which is tried first. */
static int best_match(const struct save_reference *reference, const struct save_parts *save,
                      int expected, enum likeness *best)
{
    int match = EXTRA_SAVE, count = reference_count(reference);
    *best = UNLIKE;
    expected = MIN(MAX(expected, 1), count);
    for (int step = 0; step < 2 * count && *best != IDENTICAL; step++) {
        int number = expected + (step % 2 ? -(step + 1) / 2 : step / 2);
        enum likeness found =
            number >= 1 && number <= count ? likeness(reference, number, save) : UNLIKE;
        if (found > *best) {
            *best = found;
            match = number;
        }
    }
    return match;
}

/* No work lies between two saves with the same contents, such as a periodic and a final one. */
static int last_alike(const struct save_reference *reference, int save)
{
    while (save > 0 && save < reference_count(reference) &&
           likeness(reference, save + 1, reference_save(reference, save)) == IDENTICAL)
        save++;
    return save;
}

static bool repeats_trained(const struct save_reference *reference, int number,
                            const struct save_parts *save)
{
    struct save_comparison found = save_compare(reference, number, save, false);
    VEC_FREE(&found.differences);
    return found.trained_different == 0;
}

/* It wrote nothing that tells, so it is known by what it read, or by what it found finished. */
static void start_from_reads(const struct save_reference *reference, const struct run_saves *run,
                             const struct run_facts *facts, struct save_judgement *judgement)
{
    int count = reference_count(reference);
    judgement->resumed_from = MAX(newest_read(facts, count), facts->parting_follows);
    judgement->knows_start = facts->ended_well;
    if (run->saves.count > 0)
        return;
    if (facts->ended_well && judgement->resumed_from < count) {
        judgement->used_held = true;
        if (facts->was_finished || catalog_has_whole(facts->catalog, &facts->held, count))
            judgement->resumed_from = count;
    }
    /* It may have accepted the last save though that was padded, or cut short. */
    judgement->read_unknown =
        facts->ended_well && judgement->resumed_from == 0 && facts->read.count > 0;
    if (judgement->read_unknown)
        judgement->resumed_from = count;
}

static int start_before(const struct save_reference *reference, const struct run_facts *facts,
                        int first, size_t leading)
{
    if (reference->rules.inherits && first == 1)
        return -(int)leading;
    /* Programs save again what they have just loaded, at their start or as a final save. */
    if (leading == 0 && has_read(facts, first) && (first == 1 || !has_read(facts, first - 1)))
        return first;
    /* Its first save may have had a name that we do not know. */
    int read = newest_read(facts, reference_count(reference));
    bool read_all_known = true;
    VEC_EACH (digest, &facts->read) {
        bool known = false;
        VEC_EACH (entry, facts->catalog)
            known |= entry->digest == *digest;
        read_all_known &= known;
    }
    /* A database undoes an unfinished save from its journal, and so writes the last one again. */
    if (reference->run.are_in_place && leading == 0 && !read_all_known && facts->read.count > 1 &&
        (read == 0 || read >= first))
        return first;
    if (leading > 0 && facts->read.count == 0)
        return 0;
    return read > 0 && (read_all_known || leading > 0) ? MIN(read, first - 1) : first - 1;
}

/*
 * A run that loaded save k but lost its count of steps writes what looks like an earlier save. A
 * true start from that earlier place would have given the same trained values.
 */
static bool lost_its_place(const struct save_reference *reference, const struct run_facts *facts,
                           const struct save_parts *first, int match, int read)
{
    return match != EXTRA_SAVE && match <= read && !repeats_trained(reference, match, first) &&
           (match == read || match == 1 ||
            !catalog_has_whole(facts->catalog, &facts->read, match - 1));
}

/* With nothing stable to know its first save by, a run's reads and its end must tell. */
static int guess_first(const struct save_reference *reference, const struct run_saves *run,
                       const struct run_facts *facts, int from_end, int read)
{
    if (!facts->ended_well || !reference->count_is_stable || from_end < 1 ||
        !repeats_trained(reference, from_end, run->saves.items))
        return read + 1;
    bool started_over = from_end == 1 && read > 1;
    return read == 0 || started_over || has_read(facts, from_end - 1) ? from_end : read + 1;
}

/* A run that ends right may save when it likes, as one that saves by the clock does. */
static bool may_shift(const struct save_reference *reference, const struct run_saves *run,
                      const struct run_facts *facts)
{
    return facts->is_disturbed || has_read(facts, EXTRA_SAVE) || !reference->count_is_stable ||
           likeness(reference, reference_count(reference),
                    &run->saves.items[run->saves.count - 1]) >= SAME_TRAINED;
}

/* Gives the index of the first save that is not an extra one, or -1. */
static int number_saves(const struct save_reference *reference, const struct run_saves *run,
                        const struct run_facts *facts, int *numbers)
{
    int count = reference_count(reference), written = (int)run->saves.count;
    int read = newest_read(facts, count), first = -1;
    bool shifts = may_shift(reference, run, facts), by_position = false;
    for (int i = 0, previous = EXTRA_SAVE; i < written; i++) {
        const struct save_parts *save = &run->saves.items[i];
        int from_end = count - (written - 1 - i);
        int next = first >= 0 ? previous + 1 : facts->ended_well && !read ? from_end : read + 1;
        enum likeness found;
        int match = best_match(reference, save, next, &found);
        if (first < 0 && !shifts && found < SAME_TRAINED)
            by_position |= lost_its_place(reference, facts, save, match, read);
        if (found == UNLIKE && i == 0)
            next = guess_first(reference, run, facts, from_end, read);
        bool is_before_start = first < 0 && !read && reference->rules.inherits && from_end < 1;
        if (by_position || (found == UNLIKE && !shifts && !is_before_start))
            match = MAX(next, 1) <= count ? MAX(next, 1) : EXTRA_SAVE;
        /* The last save of a run that was cut short counts only if it is known to be whole. */
        if (i == written - 1 && !facts->ended_well && found < IDENTICAL)
            match = EXTRA_SAVE;
        numbers[i] = match;
        previous = match == EXTRA_SAVE ? previous : match;
        first = first < 0 && match != EXTRA_SAVE ? i : first;
    }
    return first;
}

void saves_align(const struct save_reference *reference, const struct run_saves *run,
                 const struct run_facts *facts, struct save_judgement *judgement)
{
    int count = reference_count(reference);
    int *numbers = judgement->numbers = xcalloc(run->saves.count + 1, sizeof *numbers);
    int first =
        count > 0 && run->saves.count > 0 ? number_saves(reference, run, facts, numbers) : -1;
    for (size_t i = 0; i < run->saves.count; i++)
        judgement->extra_saves += numbers[i] == EXTRA_SAVE;
    judgement->knows_start = true;
    if (first < 0)
        start_from_reads(reference, run, facts, judgement);
    else
        judgement->resumed_from = start_before(reference, facts, numbers[first], first);
    if (judgement->resumed_from == facts->parting_follows)
        judgement->parting_label = facts->parting_label;
    judgement->resumed_from = last_alike(reference, judgement->resumed_from);
}
