#include "sim/search/crashtest/owed.h"

#include <limits.h>
#include <sys/param.h>

/* A line can come before the first operation, unless that step is the one of --initial. */
static bool begins_acknowledged(const struct plan *plan)
{
    return !plan->options->initial && plan->points.items[0].acknowledged > 0;
}

static size_t count_acknowledgements(const struct plan *plan)
{
    size_t count = begins_acknowledged(plan);
    for (size_t point = 1; point < plan->points.count; point++)
        count +=
            plan->points.items[point].acknowledged > plan->points.items[point - 1].acknowledged;
    return count;
}

/* Where each save has its line they pair up in order. Otherwise a line is of the newest save. */
static void place_acknowledgements(struct work_owed *owed, size_t lines)
{
    const struct crash_reference *reference = owed->reference;
    const struct crash_point *points = reference->plan->points.items;
    owed->points[0].acknowledged =
        begins_acknowledged(reference->plan) && lines == reference->places.count;
    for (size_t point = 1; point < reference->plan->points.count; point++) {
        int save = owed->points[point - 1].acknowledged;
        if (points[point].acknowledged > points[point - 1].acknowledged)
            save = lines == reference->places.count
                       ? save + 1
                       : saves_whole_after(reference, points[point].after);
        owed->points[point].acknowledged = save;
    }
}

static void check_patterns(struct work_owed *owed)
{
    const struct crash_reference *reference = owed->reference;
    const struct crashtest_options *options = reference->subject->options;
    const struct plan *plan = reference->plan;
    double last = plan->points.items[plan->points.count - 1].acknowledged;
    size_t saves = reference->places.count, lines = reference->baseline->saved_steps;
    if (options->saved_regex && !reference->baseline->saved_matches)
        owed->misfit = xasprintf("--saved '%s' matches nothing that the command printed",
                                 options->saved_regex);
    else if (saves > 1 && lines > saves)
        owed->misfit = xasprintf("--saved '%s' matches %zu steps, but the command saves %zu times",
                                 options->saved_regex, lines, saves);
    for (int i = PROBE_FINISHED; i < PROBE_COUNT && !owed->misfit; i++) {
        const struct probe *probe = &reference->probes[i];
        /* The line comes after the save, so the step is known by the next point at the latest. */
        size_t next = MIN(probe->point + 1, plan->points.count - 1);
        double said = probe->resume.said_step;
        owed->trusts_steps |= probe->resume.said_resumed && said > 0 && said <= last &&
                              (said == plan->points.items[probe->point].acknowledged ||
                               said == plan->points.items[next].acknowledged);
    }
}

void owed_start(struct work_owed *owed, const struct crash_reference *reference)
{
    const struct plan *plan = reference->plan;
    *owed = (struct work_owed){reference, xcalloc(plan->points.count, sizeof *owed->points)};
    check_patterns(owed);
    if (!owed->misfit)
        place_acknowledgements(owed, count_acknowledgements(plan));
}

void owed_free(struct work_owed *owed)
{
    free(owed->points);
    free(owed->misfit);
}

/* A state that was not tried, or went wrong, promises nothing. */
static int promise_of(const struct trial_outcome *outcome)
{
    return outcome && (outcome->verdict == VERDICT_CLEAN || outcome->by_restart)
               ? outcome->from_save
               : 0;
}

void owed_update(struct work_owed *owed, const struct trial_outcome *const *outcomes)
{
    const struct crash_reference *reference = owed->reference;
    const struct plan *plan = reference->plan;
    int intact = 0, lossy = 0;
    VEC_EACH (point, &plan->points) {
        int worst = point->is_listed ? INT_MAX : 0;
        for (size_t i = 0; i < point->origin_count; i++)
            worst = MIN(worst,
                        promise_of(outcomes[plan->origins.items[point->first_origin + i].state]));
        intact = MAX(intact, promise_of(outcomes[point->intact]));
        /* The newest save may still await its commit, but the one before it does not. */
        intact = MAX(intact, saves_whole_after(reference, point->after) > 1);
        if (point == &plan->points.items[plan->points.count - 1])
            intact = (int)reference->places.count;
        lossy = plan->options->model == DISK_KILL ? intact : MAX(lossy, worst);
        struct point_debt *debt = &owed->points[point - plan->points.items];
        debt->if_intact = intact;
        debt->if_lossy = lossy;
    }
}

static bool is_cleaned_up(const struct work_owed *owed, size_t point)
{
    return owed->reference->plan->points.items[point].after > owed->reference->cleaned_up_after ||
           (point + 1 == owed->reference->plan->points.count &&
            owed->reference->cleaned_up_after != SIZE_MAX);
}

int owed_save(const struct work_owed *owed, size_t state, size_t point)
{
    const struct point_debt *debt = &owed->points[point];
    bool is_intact = owed->reference->plan->points.items[point].intact == state;
    return is_cleaned_up(owed, point)
               ? 0
               : MAX(debt->acknowledged, is_intact ? debt->if_intact : debt->if_lossy);
}

bool owed_is_lost(const struct work_owed *owed, size_t state, size_t point,
                  const struct trial_outcome *outcome)
{
    if (outcome->from_save < owed_save(owed, state, point))
        return true;
    return owed->trusts_steps && outcome->said_resumed && !is_cleaned_up(owed, point) &&
           outcome->from_save < (int)owed->reference->places.count &&
           outcome->said_step < owed->reference->plan->points.items[point].acknowledged;
}
