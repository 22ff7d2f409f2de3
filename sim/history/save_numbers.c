#include "sim/history/save_numbers.h"

#include "runtime/plan/plan.h"

/* A resume counts from where the launch that began its training did. */
static int64_t first_step(const struct scenario *scenario, int launch)
{
    const struct job *began = &scenario->launches.items[launch].job;
    while (launch-- > 0 && (began->start.mode == START_AUTO || began->start.mode == START_RESUME)) {
        const struct job *earlier = &scenario->launches.items[launch].job;
        if (strcmp(earlier->checkpoint.dir, began->checkpoint.dir) == 0)
            began = earlier;
    }
    return began->start.start_step;
}

int64_t save_number_at(const struct scenario *scenario, int launch, int64_t step)
{
    const struct job *job = &scenario->launches.items[launch].job;
    int64_t start = first_step(scenario, launch), every = job->checkpoint.every;
    bool is_due = step >= start && plan_save_is_due(job, step, start);
    if (!is_due && !(job->protocol.trigger.at_end && step == job->train.steps))
        return 0;
    return plan_save_is_due(job, start, start) + (every > 0 ? step / every - start / every : 0) +
           !is_due;
}
