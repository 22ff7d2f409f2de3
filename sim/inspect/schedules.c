/*
 * Whether a checkpoint's optimizers and schedulers are of one save, going by that checkpoint alone.
 *
 * Method: their counters prove nothing, since they differ in correct jobs. But a scheduler of
 * PyTorch's keeps the learning rate that it last gave its optimizer, however often either is
 * called. So files in which the two rates differ were written at different times, unless the script
 * sets the rate by hand.
 */
#include <math.h>
#include <sys/param.h>

#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

/* A rate that is kept as a tensor has single precision. */
#define RATE_TOLERANCE 1e-6

static size_t count_kind(const struct found_checkpoint *checkpoint, enum counter_kind kind)
{
    size_t count = 0;
    VEC_EACH (counter, &checkpoint->counters)
        count += counter->kind == kind;
    return count;
}

/* One of kind `other` from another file, if none of that kind has the same rate; or NULL. */
static const struct counter *find_contradiction(const struct found_checkpoint *checkpoint,
                                                const struct counter *own, enum counter_kind other)
{
    const struct counter *found = NULL;
    VEC_EACH (counter, &checkpoint->counters) {
        if (counter->kind != other)
            continue;
        if (strcmp(counter->file, own->file) == 0 ||
            fabs(counter->rate - own->rate) <= RATE_TOLERANCE * fabs(own->rate))
            return NULL;
        found = found ? found : counter;
    }
    return found;
}

struct rate_pair {
    const struct counter *optimizer, *scheduler; /* NULL if there is no such pair */
};

/* Schedulers may be chained and an optimizer may have none, so only the fewer kind must each have a
 * partner. */
static struct rate_pair find_mismatch(const struct found_checkpoint *checkpoint)
{
    size_t optimizers = count_kind(checkpoint, SETS_RATE);
    size_t schedulers = count_kind(checkpoint, SCHEDULES_RATE);
    struct rate_pair pair = {0}, fallback = {0};
    VEC_EACH (counter, &checkpoint->counters) {
        const struct counter *other;
        if (counter->kind == SETS_RATE && counter->value && optimizers <= schedulers &&
            (other = find_contradiction(checkpoint, counter, SCHEDULES_RATE))) {
            pair.optimizer = counter;
            fallback.scheduler = other;
        } else if (counter->kind == SCHEDULES_RATE && schedulers <= optimizers &&
                   (other = find_contradiction(checkpoint, counter, SETS_RATE))) {
            pair.scheduler = counter;
            fallback.optimizer = other;
        }
    }
    return (struct rate_pair){pair.optimizer ? pair.optimizer : fallback.optimizer,
                              pair.scheduler ? pair.scheduler : fallback.scheduler};
}

/* A warm-up by hand changes the rate behind the back of a scheduler that waits, or counts epochs.
 */
static bool may_be_set_by_hand(const struct survey *survey,
                               const struct found_checkpoint *checkpoint, int64_t updates,
                               int64_t calls)
{
    int64_t epoch = epoch_of(checkpoint);
    if (epoch == NO_STEP && strcasestr(checkpoint->name, "epoch"))
        epoch = stated_step(checkpoint->name);
    if (calls == NO_STEP || calls == 0 || calls == updates ||
        (epoch != NO_STEP && calls >= epoch - 1 && calls <= epoch + 1))
        return true;
    return (checkpoint > survey->checkpoints.items && find_mismatch(checkpoint - 1).optimizer) ||
           (checkpoint < survey_newest(survey) && find_mismatch(checkpoint + 1).optimizer);
}

void check_schedules(struct survey *survey)
{
    VEC_EACH (checkpoint, &survey->checkpoints) {
        struct rate_pair pair = find_mismatch(checkpoint);
        if (!pair.optimizer || checkpoint->problems.count)
            continue;
        int64_t updates = counter_in(checkpoint, pair.optimizer->file, COUNTS_UPDATES);
        int64_t calls = counter_in(checkpoint, pair.scheduler->file, COUNTS_SCHEDULE);
        /* Under Accelerate each process calls the scheduler. */
        int64_t processes = MAX(count_rank_files(&checkpoint->files, "random_states_", ".pkl"), 1);
        calls = calls > 0 && calls % processes == 0 ? calls / processes : calls;
        if (may_be_set_by_hand(survey, checkpoint, updates, calls))
            continue;
        bool scheduler_lags = calls < (updates == NO_STEP ? checkpoint->step : updates);
        const struct counter *stale = scheduler_lags ? pair.scheduler : pair.optimizer;
        const struct counter *other = scheduler_lags ? pair.optimizer : pair.scheduler;
        problem_add(&checkpoint->problems, READ_MIXED, stale->file, NO_SHARD,
                    "has the learning rate %.7g, but %s has %.7g: they are from different steps",
                    stale->rate, path_last_name(other->file), other->rate);
    }
}
