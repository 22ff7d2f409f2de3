/*
 * Whether the files of one checkpoint agree about how far training had come.
 *
 * Counters differ in correct jobs: gradients are accumulated, every rank calls one scheduler, a
 * loss scaler skips updates, a scheduler counts epochs. So a counter is judged by how it stood to
 * the others in the save before, and outright only where the system ties it to the step.
 */
#include <inttypes.h>

#include "sim/inspect/series.h"

/* A loss scaler halves its scale at each skipped update, so it skips few in a row. */
#define MAX_SKIPPED_STEPS 32

static const char *const units[] = {[COUNTS_STEPS] = "step",
                                    [COUNTS_UPDATES] = "optimizer step",
                                    [COUNTS_SCHEDULE] = "scheduler step"};

int64_t counter_highest(const struct found_checkpoint *checkpoint, enum counter_kind kind)
{
    int64_t highest = NO_STEP;
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == kind && counter->value > highest)
            highest = counter->value;
    return highest;
}

int64_t counter_in(const struct found_checkpoint *checkpoint, const char *path,
                   enum counter_kind kind)
{
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == kind && strcmp(counter->file, path) == 0)
            return counter->value;
    return NO_STEP;
}

static bool skips_steps(const struct found_checkpoint *checkpoint)
{
    return counter_highest(checkpoint, SETS_LOSS_SCALING) != NO_STEP;
}

static int64_t step_of(const struct found_checkpoint *checkpoint)
{
    return checkpoint->step == NO_STEP ? counter_highest(checkpoint, COUNTS_STEPS)
                                       : checkpoint->step;
}

static char *counter_key(const struct counter *counter)
{
    char *role = save_role(counter->file), *key = xasprintf("%d %s", counter->kind, role);
    free(role);
    return key;
}

/* Each counter's value, by its key. */
static json_t *index_counters(const struct found_checkpoint *checkpoint)
{
    json_t *values = json_object();
    VEC_EACH (counter, &checkpoint->counters) {
        char *key = counter_key(counter);
        json_object_set_new_nocheck(values, key, json_integer(counter->value));
        free(key);
    }
    return values;
}

static int64_t value_in(const json_t *values, const struct counter *counter)
{
    char *key = counter_key(counter);
    const json_t *value = json_object_get(values, key);
    free(key);
    return value ? json_integer_value(value) : NO_STEP;
}

/* Whether `value` was in step with a counter that has since gone from `then` to `now`. */
static bool followed(int64_t value, int64_t then, int64_t now)
{
    return then >= 0 && now > then && value - then >= 0 && value - then <= 1;
}

/* Whether a counter that stood at `value` in the save before must have moved since. */
static bool must_advance(enum counter_kind kind, int64_t value,
                         const struct found_checkpoint *before, const struct found_checkpoint *now)
{
    int64_t from = step_of(before), to = step_of(now);
    int64_t updates = counter_highest(before, COUNTS_UPDATES);
    int64_t updates_now = counter_highest(now, COUNTS_UPDATES);
    if (value <= 0)
        return false;
    if (kind == COUNTS_STEPS)
        return followed(value, from, to) || followed(value, from - 1, to - 1);
    if (kind == COUNTS_SCHEDULE && updates > 0 && updates_now > updates && value >= updates)
        return true;
    if (skips_steps(now) && to - from <= MAX_SKIPPED_STEPS)
        return false;
    if (kind == COUNTS_SCHEDULE)
        return followed(value, from, to) || followed(value, counter_highest(before, COUNTS_EPOCHS),
                                                     counter_highest(now, COUNTS_EPOCHS));
    /* Where only the scheduler shows progress, the updates must have kept pace with it. */
    int64_t calls = counter_highest(before, COUNTS_SCHEDULE);
    if (from == NO_STEP)
        return calls > 0 &&
               counter_highest(now, COUNTS_SCHEDULE) - calls >= (calls + value - 1) / value;
    return from > 0 && (double)(to - from) * (double)value >= (double)from;
}

bool may_have_no_update(const struct found_checkpoint *before, const struct found_checkpoint *now)
{
    int64_t updates = counter_highest(before, COUNTS_UPDATES);
    return updates > 0 && (step_of(before) > updates || skips_steps(now)) &&
           step_of(now) > step_of(before) && counter_highest(now, COUNTS_UPDATES) == updates &&
           counter_highest(now, COUNTS_SCHEDULE) == counter_highest(before, COUNTS_SCHEDULE) &&
           !must_advance(COUNTS_UPDATES, updates, before, now);
}

static bool holds_training_state(const char *path)
{
    static const char *const words[] = {"model", "optim", "sched", "train", "rank", "shard"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(path_last_name(path), words[i]))
            return true;
    return false;
}

/* Files that each state the step, where no other save shows that they count differently. */
static void check_stated_steps(struct found_checkpoint *checkpoint,
                               const struct found_checkpoint *other, const json_t *others)
{
    const struct counter *lead = NULL;
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == COUNTS_STEPS && holds_training_state(counter->file) &&
            (!lead || counter->value == checkpoint->step ||
             (lead->value != checkpoint->step && counter->value > lead->value)))
            lead = counter;
    VEC_EACH (counter, &checkpoint->counters) {
        if (!lead || counter->kind != COUNTS_STEPS || counter->value == lead->value ||
            !holds_training_state(counter->file) ||
            problems_name(&checkpoint->problems, counter->file) ||
            (other && value_in(others, counter) != value_in(others, lead)))
            continue;
        problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                    "is of step %" PRId64 ", but %s is of step %" PRId64, counter->value,
                    path_last_name(lead->file), lead->value);
    }
}

/* `seen` has the checkpoint in which each key first had each value. */
static void check_advance(struct survey *survey, struct found_checkpoint *checkpoint,
                          const struct found_checkpoint *before, const json_t *earlier,
                          json_t *seen)
{
    VEC_EACH (counter, &checkpoint->counters) {
        if (counter->kind >= COUNT_OF(units) || !units[counter->kind])
            continue;
        char *key = counter_key(counter), *dated = xasprintf("%" PRId64 " %s", counter->value, key);
        const char *origin = json_string_value(json_object_get(seen, dated));
        int64_t then = before ? value_in(earlier, counter) : NO_STEP;
        /* A file on its own is of one save, so it is stale only if it repeats the step. */
        bool judged = checkpoint->files.count > 1 || counter->kind == COUNTS_STEPS;
        if (before && judged && counter->value <= then &&
            !problems_name(&checkpoint->problems, counter->file) &&
            must_advance(counter->kind, then, before, checkpoint))
            problem_add(origin ? &checkpoint->problems : &survey->warnings, READ_MIXED,
                        counter->file, NO_SHARD,
                        "is at %s %" PRId64 ", %s %s, though training went on",
                        units[counter->kind], counter->value, origin ? "as in" : "behind",
                        origin ? origin : before->name);
        if (!origin)
            json_object_set_new_nocheck(seen, dated, json_string_nocheck(checkpoint->name));
        free(dated);
        free(key);
    }
}

/* Where the name and the optimizer agree on the step, a file that states an earlier one is stale.
 * Beside an epoch it may count within that, and it may be taken before the update. */
static void check_lone_step(struct found_checkpoint *checkpoint)
{
    int64_t step = stated_step(checkpoint->name);
    if (step != counter_highest(checkpoint, COUNTS_UPDATES) || !strstr(checkpoint->name, "step") ||
        counter_highest(checkpoint, COUNTS_EPOCHS) != NO_STEP)
        return;
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == COUNTS_STEPS && counter->value > 0 && counter->value < step - 1 &&
            counter_in(checkpoint, counter->file, COUNTS_UPDATES) == NO_STEP &&
            !problems_name(&checkpoint->problems, counter->file))
            problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                        "is of step %" PRId64 ", but the name and the optimizer say %" PRId64,
                        counter->value, step);
}

void find_lagging_counters(struct survey *survey)
{
    const struct found_checkpoint *before = NULL, *newest = survey_newest(survey);
    json_t *seen = json_object(), *earlier = newest ? index_counters(newest) : NULL;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (checkpoint->order != NO_STEP)
            check_advance(survey, checkpoint, before, earlier, seen);
        check_stated_steps(checkpoint,
                           before                 ? before
                           : checkpoint == newest ? NULL
                                                  : newest,
                           earlier);
        if (checkpoint->order == NO_STEP || checkpoint_is_damaged(checkpoint))
            continue;
        before = checkpoint;
        json_decref(earlier);
        earlier = index_counters(checkpoint);
    }
    json_decref(earlier);
    json_decref(seen);
    if (survey->checkpoints.count == 1)
        check_lone_step(survey->checkpoints.items);
}

static bool has_lag(const struct found_checkpoint *checkpoint, enum counter_kind kind, int64_t lag)
{
    int64_t value = counter_highest(checkpoint, kind);
    return value != NO_STEP && checkpoint->step - value == lag;
}

void check_lockstep(struct survey *survey)
{
    const struct found_checkpoint *first = survey->checkpoints.items, *last = survey_newest(survey);
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (skips_steps(checkpoint) || counter_highest(checkpoint, SETS_PLATEAU) != NO_STEP)
            continue;
        VEC_EACH (counter, &checkpoint->counters) {
            enum counter_kind kind = counter->kind;
            enum counter_kind other = kind == COUNTS_UPDATES ? COUNTS_SCHEDULE : COUNTS_UPDATES;
            int64_t lag = checkpoint->step - counter->value;
            /* A job that once resumed without them has both behind, or one behind for good. */
            if ((kind != COUNTS_UPDATES && kind != COUNTS_SCHEDULE) || lag <= 0 ||
                !counter->value || !has_lag(checkpoint, other, 0) ||
                (checkpoint > first && has_lag(checkpoint - 1, kind, lag)) ||
                (checkpoint < last && has_lag(checkpoint + 1, kind, lag)) ||
                /* DeepSpeed skips updates by a loss scaler of its own. */
                strstr(counter->file, "/global_step") ||
                problems_name(&checkpoint->problems, counter->file))
                continue;
            problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                        "is of step %" PRId64 ", not %" PRId64, counter->value, checkpoint->step);
        }
    }
}

void check_named_step(struct found_checkpoint *checkpoint)
{
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == COUNTS_STEPS && checkpoint->step != NO_STEP &&
            counter->value != checkpoint->step &&
            !problems_name(&checkpoint->problems, counter->file))
            problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                        "is of step %" PRId64 ", not %" PRId64, counter->value, checkpoint->step);
}
