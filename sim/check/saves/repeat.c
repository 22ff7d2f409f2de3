/* Whether two runs from one folder saved the same. */
#include "sim/check/saves/oracle.h"

static char *compare_parts(const struct save_parts *one, const struct save_parts *other,
                           const struct part_traits *traits, size_t count, double tolerance)
{
    for (size_t i = 0; i < count; i++) {
        const struct part_traits *each = &traits[i];
        const struct saved_part *expected = saved_find(one, each->name);
        const struct saved_part *actual = saved_find(other, each->name);
        if (each->is_unstable || each->is_waived || (!expected && !actual))
            continue;
        if (!expected || !actual || !saved_parts_agree(expected, actual, tolerance))
            return saved_parts_describe(expected, actual);
    }
    return NULL;
}

char *run_saves_difference(const struct save_reference *reference, const struct run_saves *one,
                           const struct run_saves *other)
{
    double tolerance = reference->rules.tolerance;
    if (one->saves.count != other->saves.count)
        return reference->count_is_stable
                   ? xasprintf("it made %zu saves, not %zu", other->saves.count, one->saves.count)
                   : NULL;
    char *difference = NULL;
    for (size_t i = 0; i < one->saves.count && !difference; i++)
        difference = compare_parts(&one->saves.items[i], &other->saves.items[i],
                                   reference->traits.items, reference->traits.count, tolerance);
    return difference
               ?: compare_parts(&one->outputs, &other->outputs, reference->output_traits.items,
                                reference->output_traits.count, tolerance);
}
