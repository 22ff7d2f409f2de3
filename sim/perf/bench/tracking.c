/*
 * The cost is far below the noise between two jobs. So one store, here in this process, takes
 * steps with tracking and without in turn, and the medians are compared.
 */
#include "sim/perf/bench/tracking.h"

#include "runtime/base/clock.h"
#include "runtime/model/changes.h"
#include "runtime/model/update.h"
#include "sim/perf/bench/job.h"

enum { TIMED_STEPS = 1000 }; /* even, so that the last one leaves the marks in place */

static double time_update(struct store *store, int64_t batch)
{
    struct gradient gradient = {batch, .lr_scale = 1, .values = param_values_create(store->model)};
    param_values_add_lookups(&gradient.values, store->model, store->train, batch);
    int64_t start = monotonic_ns();
    update_apply(store, &gradient, 1);
    int64_t elapsed = monotonic_ns() - start;
    param_values_free(&gradient.values);
    return to_seconds(elapsed);
}

int measure_tracking(struct bench_result *result, struct error *error)
{
    AUTO(scenarios_free) scenarios list = {0};
    if (bench_chain_scenario(&result->settings, &list, error) < 0)
        return -1;
    const struct job *job = &list.items[0].launches.items[0].job;
    struct store *store = store_create(&job->model, &job->train, WHOLE_MODEL, NULL);
    struct tensor *table = NULL;
    for (size_t i = 0; i < job->model.params.count; i++) {
        store_initialise(store, (int)i);
        table = job->model.params.items[i].table ? &store->tensors[i] : table;
    }
    struct changes *changes = changes_track(store);
    uint64_t *marks = table ? table->changed_rows : NULL;
    samples times[2] = {0};
    for (int64_t step = 0; table && step < TIMED_STEPS; step++) {
        table->changed_rows = step % 2 ? marks : NULL;
        VEC_PUSH(&times[step % 2], time_update(store, step));
    }
    for (int tracked = 0; tracked < 2; tracked++) {
        VEC_PUSH(&result->samples[METRIC_UPDATE + tracked],
                 samples_median(&times[tracked]) * (double)job->checkpoint.every);
        VEC_FREE(&times[tracked]);
    }
    changes_destroy(changes);
    store_destroy(store);
    return 0;
}
