#include "sim/inspect/series.h"

#include <ctype.h>
#include <strings.h>

#define DIGITS "0123456789"

static bool follows_any(const char *name, const char *at, const char *const *words)
{
    size_t end = at - name - (at > name && strchr("-_=", at[-1]));
    for (; *words; words++)
        if (end >= strlen(*words) &&
            strncasecmp(name + end - strlen(*words), *words, strlen(*words)) == 0)
            return true;
    return false;
}

/* Removes the digits at `at` from their text, and gives their value. */
static int64_t cut_number(char *at)
{
    const char *end = at;
    int64_t number = take_number(&end);
    if (number >= 0)
        memmove(at, end, strlen(end) + 1);
    return number < 0 ? NO_STEP : number;
}

/* The last number that is neither a fraction nor the index of something within one save. */
static char *find_bare_number(char *name)
{
    static const char *const indexed[] = {"rank",   "shard", "part", "state", "states", "layer",
                                          "worker", "fp",    "bf",   "int",   "expert", "gpu",
                                          "fold",   "seed",  ".h",   NULL};
    char *found = NULL;
    for (char *at = name; *(at += strcspn(at, DIGITS));) {
        char *end = at + strspn(at, DIGITS);
        if (*end == '.' && isdigit((unsigned char)end[1]))
            end += 1 + strspn(end + 1, DIGITS);
        else if (!follows_any(name, at, indexed))
            found = at;
        at = end;
    }
    return found;
}

struct save_name save_name_parse(const char *name)
{
    static const char *const saved[] = {"model", "weights",   "params", "save", "snapshot",
                                        "optim", "optimizer", ".",      NULL};
    struct save_name parsed = {.epoch = NO_STEP};
    parsed.number = step_in_name(name, &parsed.role);
    char *at;
    if (parsed.number != NO_STEP && (at = strcasestr(parsed.role, "epoch"))) {
        at += strlen("epoch");
        parsed.epoch = cut_number(at + (*at && strchr("-_=", *at)));
    } else if (parsed.number == NO_STEP && (at = find_bare_number(parsed.role))) {
        parsed.doubtful = !follows_any(parsed.role, at, saved);
        parsed.number = cut_number(at);
    }
    return parsed;
}

char *save_role(const char *path)
{
    if (!strchr(path, '/'))
        return save_name_parse(path).role;
    char *role = role_in_checkpoint(path);
    if (starts_with(role, "global_step")) /* DeepSpeed's folder within a checkpoint */
        cut_number(role + strlen("global_step"));
    return role;
}

bool is_named_last(const char *name)
{
    static const char *const words[] = {"last", "latest", "current", "newest"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *at = strcasestr(name, words[i]);
        if (at && (at == name || !isalpha((unsigned char)at[-1])))
            return true;
    }
    return false;
}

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
