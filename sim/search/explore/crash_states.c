#include "sim/search/explore/crash_states.h"

#include <sys/param.h>

#include "runtime/base/rng.h"
#include "sim/base/digest_map.h"
#include "sim/target/launch.h"
#include "sim/target/simulated/shared_prefix.h"

struct state_survey {
    const struct sweep *sweep;
    struct state_list *lists;
    struct digest_map places;   /* from a counter and its value to the wanted point */
    struct digest_map arrivals; /* by counter */
};

void state_list_fill(struct state_list *states, const struct disk_crash *crash)
{
    states->wanted = false;
    states->digests.count = 0; /* those of a power loss in an earlier launch */
    states->bounded = disk_crash_bounded(crash) || disk_crash_count(crash) > INT16_MAX;
    for (size_t i = 0; i < MIN(disk_crash_count(crash), INT16_MAX); i++)
        VEC_PUSH(&states->digests, disk_crash_digest(crash, i));
}

static void on_arrival(void *context, struct live_launch *live, int role, const char *point,
                       bool fault_due)
{
    struct state_survey *survey = context;
    const struct sweep *sweep = survey->sweep;
    uint64_t counter = arrival_counter(live->index, role, point);
    const size_t *before = digest_map_find(&survey->arrivals, counter);
    size_t number = before ? *before + 1 : 1;
    digest_map_put(&survey->arrivals, counter, number);
    const size_t *place = digest_map_find(&survey->places, rng_derive(counter, number));
    if (!place || fault_due || live->broken ||
        !planning_budget_allows(sweep->budget, *place, sweep->points.all.count))
        return;
    const struct disk_log *log = live->target->disk_log(live);
    if (!log) {
        live->broken = true;
        return;
    }
    struct disk_crash *crash = disk_crash_new(
        log, &(struct disk_crash_options){sweep->fault_set.disk, disk_log_length(log),
                                          (size_t)sweep->fault_set.combinations});
    state_list_fill(&survey->lists[*place], crash);
    disk_crash_free(crash);
}

int crash_states_survey(const struct sweep *sweep, struct state_list *lists, struct error *error)
{
    struct state_survey survey = {sweep, lists};
    for (size_t i = 0; i < sweep->points.all.count; i++) {
        const struct injection_point *at = &sweep->points.all.items[i];
        uint64_t counter =
            arrival_counter(at->launch, at->role, at->offset == 0 ? at->point : NULL);
        if (lists[i].wanted)
            digest_map_put(&survey.places, rng_derive(counter, at->number), i);
    }
    AUTO(attempt_free) struct attempt attempt;
    int status =
        attempt_run(sweep->script,
                    &(struct target_options){
                        .on_arrival = on_arrival, .wants_disk_log = true, .context = &survey},
                    &attempt, error);
    digest_map_free(&survey.places);
    digest_map_free(&survey.arrivals);
    return status;
}
