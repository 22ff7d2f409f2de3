/* How one save differs from the uninterrupted run's. */
#include <math.h>

#include "sim/check/saves/internal.h"

/* Some programs save before their first step, so the first two saves are both looked at. */
static bool is_as_in_a_fresh_run(const struct save_reference *reference, int number,
                                 const struct saved_part *actual)
{
    for (int early = 1; early <= 2 && early < number; early++) {
        const struct saved_part *fresh = saved_find(reference_save(reference, early), actual->name);
        if (fresh && saved_parts_agree(fresh, actual, reference->rules.tolerance))
            return early == 1 || number > 3;
    }
    return false;
}

static enum blame_rank rank_of(const struct save_reference *reference, int number,
                               const struct part_traits *traits,
                               const struct part_difference *difference)
{
    if (traits->changes && is_as_in_a_fresh_run(reference, number, difference->actual))
        return traits->is_counter ? BLAME_FRESH_COUNTER : BLAME_FRESH;
    if (traits->is_counter)
        return BLAME_COUNTER;
    return (traits->is_trained || traits->is_export) && !traits->is_doubted ? BLAME_TRAINED
                                                                            : BLAME_OTHER;
}

/* Where the weights cannot be compared, no restart could show what these do to them. */
static bool is_counter_or_generator(const struct part_traits *traits,
                                    const struct part_difference *difference)
{
    /* A smaller number, such as a patience, may follow the weights and have agreed by luck. */
    bool is_generator =
        traits->kind == SAVED_INTEGER &&
        fabs(difference->expected->number) > (difference->rank == BLAME_FRESH ? 0x1p16 : 0x1p62);
    return traits->is_read && traits->changes && traits->kind != SAVED_BYTES &&
           (traits->is_counter || (traits->kind == SAVED_INTEGERS && !traits->grows) ||
            is_generator);
}

/* A log of one launch is shorter than that of the whole run, and one that is added to is longer. */
static bool is_like_export(const struct part_traits *traits, const struct saved_part *expected,
                           const struct saved_part *actual)
{
    return traits->is_export && expected->kind == actual->kind &&
           (expected->fractions ? expected->fractions == actual->fractions
                                : expected->count == actual->count);
}

struct comparer {
    const struct save_reference *reference;
    int number;
    const struct save_parts *actual;
    bool result_agrees, is_deterministic;
    struct save_comparison found;
};

static void count_counter(struct save_comparison *found, const struct saved_part *expected,
                          const struct saved_part *actual, bool same)
{
    if (same)
        found->counters_same++;
    else if (actual->kind != SAVED_BYTES && actual->number < expected->number)
        found->counters_behind++;
    else
        found->counters_ahead++;
}

static void compare_part(struct comparer *comparer, const struct saved_part *expected,
                         const struct saved_part *actual)
{
    const struct save_reference *reference = comparer->reference;
    struct save_comparison *found = &comparer->found;
    const char *name = expected ? expected->name : actual->name;
    const struct part_traits *traits =
        (comparer->number ? save_reference_traits : output_traits)(reference, name);
    if (traits ? traits->is_unstable || traits->is_waived ||
                     (traits->is_trained && !comparer->is_deterministic)
               : expected || rules_waive(&reference->rules, name))
        return;
    struct part_difference difference = {name, expected, actual, BLAME_MISSING};
    difference.is_read =
        actual ? comparer->actual->files.items[actual->file].is_read : traits->is_read;
    if (expected && actual) {
        bool same = saved_parts_agree(expected, actual, reference->rules.tolerance);
        bool is_alike = expected->kind == SAVED_BYTES
                            ? actual->kind == SAVED_BYTES
                            : expected->count == actual->count && actual->kind != SAVED_BYTES;
        bool is_trained = traits->is_trained && is_alike;
        found->changing_same += same && traits->changes;
        found->trained_same += same && is_trained && traits->changes && !traits->is_doubted;
        found->trained_different += !same && is_trained && !traits->is_doubted;
        found->weights_compared +=
            is_trained && traits->could_be_weights && (traits->changes || !same);
        if (traits->is_counter)
            count_counter(found, expected, actual, same);
        if (same)
            return;
        found->epochs_different += traits->never_falls;
        difference.rank = rank_of(reference, comparer->number, traits, &difference);
        difference.is_finding =
            comparer->is_deterministic
                ? (is_trained || is_like_export(traits, expected, actual)) &&
                      !(expected->kind == SAVED_BYTES && comparer->result_agrees)
                : is_counter_or_generator(traits, &difference);
    }
    found->findings += difference.is_finding;
    VEC_PUSH(&found->differences, difference);
}

struct save_comparison save_compare(const struct save_reference *reference, int number,
                                    const struct save_parts *actual, bool result_agrees)
{
    struct comparer comparer = {reference, number, actual, result_agrees,
                                save_reference_is_deterministic(reference)};
    const struct save_parts *expected = reference_save(reference, number);
    VEC_EACH (part, &expected->parts)
        compare_part(&comparer, part, saved_find(actual, part->name));
    VEC_EACH (part, &actual->parts)
        if (!saved_find(expected, part->name))
            compare_part(&comparer, NULL, part);
    return comparer.found;
}
