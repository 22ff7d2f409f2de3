#include "sim/inspect/series.h"

void compare_saves(struct survey *survey, change_rule *must_change)
{
    survey_sort(survey);
    find_stale_copies(survey, must_change);
    find_lagging_counters(survey);
    check_rank_updates(survey);
    check_schedules(survey);
    check_companions(survey);
    check_links(survey);
}

struct position {
    int64_t epoch, step;
    size_t by_name;
};

static int compare_positions(const void *left, const void *right)
{
    const struct position *a = left, *b = right;
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->by_name < b->by_name ? -1 : a->by_name > b->by_name;
}

/* A damaged checkpoint's contents may be another save's. */
static int64_t step_in_contents(const struct found_checkpoint *checkpoint)
{
    bool named = checkpoint->step != NO_STEP;
    return named && checkpoint_is_damaged(checkpoint) ? NO_STEP
                                                      : counter_highest(checkpoint, COUNTS_STEPS);
}

int64_t epoch_of(const struct found_checkpoint *checkpoint)
{
    struct save_name name = save_name_parse(checkpoint->name);
    int64_t stated = counter_highest(checkpoint, COUNTS_EPOCHS);
    free(name.role);
    return stated == NO_STEP ? name.epoch : stated;
}

/* Whether a later epoch has no higher step, so that the step alone does not give the order. */
static bool steps_restart(const struct survey *survey)
{
    int64_t epoch_before = NO_STEP, step_before = NO_STEP;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        int64_t epoch = epoch_of(checkpoint), step = step_in_contents(checkpoint);
        step = step == NO_STEP ? checkpoint->step : step;
        if (epoch == NO_STEP || step == NO_STEP || checkpoint_is_damaged(checkpoint))
            continue;
        if (epoch_before != NO_STEP &&
            (epoch > epoch_before ? step <= step_before
                                  : epoch < epoch_before && step > step_before))
            return true;
        epoch_before = epoch;
        step_before = step;
    }
    return false;
}

/* A checkpoint that states no step stays behind the one that its name follows. */
void take_steps_from_contents(struct survey *survey)
{
    VEC(struct position) positions = {0};
    struct position reached = {NO_STEP, NO_STEP};
    bool by_epoch = steps_restart(survey), stated = false, names_mislead = false;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        int64_t step = step_in_contents(checkpoint);
        stated |= step != NO_STEP;
        names_mislead |= step != NO_STEP && checkpoint->step != NO_STEP && step != checkpoint->step;
    }
    VEC_EACH (checkpoint, &survey->checkpoints) {
        bool numbered = checkpoint->order != NO_STEP;
        int64_t step = step_in_contents(checkpoint), epoch = epoch_of(checkpoint);
        if (step != NO_STEP)
            checkpoint->step = step;
        bool known = step != NO_STEP || (!names_mislead && checkpoint->step != NO_STEP);
        struct position place = {by_epoch ? epoch : NO_STEP, checkpoint->step};
        if (numbered && (!known || (by_epoch && epoch == NO_STEP)))
            place = reached;
        else if (numbered && compare_positions(&place, &reached) >= 0)
            reached = place;
        place.by_name = positions.count;
        VEC_PUSH(&positions, place);
    }
    VEC_SORT(&positions, compare_positions);
    for (size_t i = 0; stated && i < positions.count; i++)
        survey->checkpoints.items[positions.items[i].by_name].order = (int64_t)i;
    VEC_FREE(&positions);
    survey_sort(survey);
}
