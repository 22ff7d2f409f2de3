/*
 * Weights that a warm start loads and then overwrites, as an optimizer's stale master copy does,
 * still depend a little on their source, through the first gradient. So does a model that converges
 * within one save. These measures tell the two apart.
 */
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"

/* Of the difference between two runs, the share that is left one save later. */
#define SHARE_OF_KEPT_WEIGHTS 0.25
#define SHARE_WITHOUT_CONVERGENCE 0.8
/* Squared, as the distances are: three times as near. */
#define MUCH_NEARER (1.0 / 9)

/* The scalar product of a - b and c - d. */
static double product(const double *a, const double *b, const double *c, const double *d,
                      uint64_t count)
{
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += (a[i] - b[i]) * (c[i] - d[i]);
    return sum;
}

/* How much of the difference between the runs at `before` is left at `after`; NaN if none was. */
static double share_left(const double *const before[2], const double *const after[2],
                         uint64_t count)
{
    return product(after[0], after[1], before[0], before[1], count) /
           product(before[0], before[1], before[0], before[1], count);
}

static const double *values_in(const struct save_parts *save, const struct part_traits *traits)
{
    const struct saved_part *part = save ? saved_find(save, traits->name) : NULL;
    return part && part->count == traits->count ? part->values : NULL;
}

enum weights_fate weights_follow(const struct save_reference *warm, const struct warm_values *saves,
                                 const char **name)
{
    enum weights_fate fate = WEIGHTS_KEPT;
    VEC_EACH (traits, &warm->traits) {
        const double *loaded[2], *first[2], *second[2];
        for (int i = 0; i < 2; i++) {
            loaded[i] = values_in(saves->loaded[i], traits);
            first[i] = values_in(saves->first[i], traits);
            second[i] = values_in(saves->second[i], traits);
        }
        if (!traits->is_trained || !traits->changes || traits->is_unstable)
            continue;
        /* A part that has another name or shape in the source may be the one that was kept. */
        if (!loaded[0] || !loaded[1] || !first[0] || !first[1])
            return WEIGHTS_KEPT;
        uint64_t count = traits->count;
        double kept = share_left(loaded, first, count);
        if (kept >= SHARE_OF_KEPT_WEIGHTS)
            return WEIGHTS_KEPT;
        const double *early = values_in(saves->source_first, traits);
        bool went_back =
            early && product(first[0], early, first[0], early, count) <
                         MUCH_NEARER * product(first[0], loaded[0], first[0], loaded[0], count);
        bool stays_apart =
            second[0] && second[1] && share_left(first, second, count) >= SHARE_WITHOUT_CONVERGENCE;
        enum weights_fate own = went_back && stays_apart ? WEIGHTS_OVERWRITTEN : WEIGHTS_FADED;
        if (kept < SHARE_OF_KEPT_WEIGHTS && own > fate) {
            fate = own;
            *name = traits->name;
        }
    }
    return fate;
}
