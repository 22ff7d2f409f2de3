#include "sim/target/simulated/shared_prefix.h"

#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/heap.h"
#include "runtime/base/rng.h"
#include "runtime/checkpoint/parse_cache.h"
#include "sim/target/simulated/executor.h"

enum { MOST_SNAPSHOTS = 24, RUNS_A_SNAPSHOT = 8 };
enum { BUDGET_BYTES = 16 << 20, SHARED_BUDGET_BYTES = 48 << 20 };

struct arrival_counts {
    struct digest_map by_counter;
    size_t total;
};

struct resume_point {
    struct sandbox_snapshot *snapshot;
    struct arrival_counts arrivals;
};

struct shared_prefix {
    struct sandbox *sandbox;
    const struct scenario *scenario;
    struct target_options options;
    struct fault_spread spread;
    size_t *bytes_of_all;
    const struct fault *fault;
    VEC(struct resume_point) points; /* in the order of the run */

    /* The rest is of the present run. */
    bool takes_snapshots; /* until its fault's moment */
    struct arrival_counts arrivals;
    struct run *run;
    struct error *error;
    int status;
};

uint64_t arrival_counter(int launch, int role, const char *point)
{
    return XXH3_64bits_withSeed(point, point ? strlen(point) : 0, rng_derive(launch, role));
}

static size_t count_of(const struct arrival_counts *arrivals, uint64_t counter)
{
    const size_t *count = digest_map_find(&arrivals->by_counter, counter);
    return count ? *count : 0;
}

static struct arrival_counts copy_counts(const struct arrival_counts *arrivals)
{
    return (struct arrival_counts){digest_map_copy(&arrivals->by_counter), arrivals->total};
}

static int64_t arrivals_for_fault(const struct shared_prefix *prefix,
                                  const struct arrival_counts *arrivals)
{
    const struct moment *when = &prefix->fault->when;
    return (int64_t)count_of(arrivals,
                             arrival_counter(prefix->spread.launch, when->by,
                                             when->kind == AT_POINT ? when->point : NULL));
}

static const struct resume_point *last_point(const struct shared_prefix *prefix)
{
    return prefix->points.count ? &prefix->points.items[prefix->points.count - 1] : NULL;
}

/* Snapshots are evenly spaced, except that a large one has to serve for its share of the budget. */
static size_t next_snapshot_at(const struct shared_prefix *prefix)
{
    const struct fault_spread *spread = &prefix->spread;
    const struct resume_point *last = last_point(prefix);
    if (!last)
        return spread->first;
    size_t span = spread->last - spread->first;
    size_t even = span / MIN(1 + spread->runs / RUNS_A_SNAPSHOT, MOST_SNAPSHOTS);
    return last->arrivals.total + 1 +
           MAX(even, span * snapshot_bytes(last->snapshot) / BUDGET_BYTES);
}

/* A role in a snapshot must hold nothing of the parse cache's, which other runs change. */
static void allow_snapshots(struct shared_prefix *prefix, bool allowed)
{
    prefix->takes_snapshots = allowed && *prefix->bytes_of_all < SHARED_BUDGET_BYTES &&
                              next_snapshot_at(prefix) <= prefix->spread.last;
    parse_cache_bypass(prefix->takes_snapshots);
}

static void on_arrival(void *context, struct live_launch *live, int role, const char *point,
                       bool fault_due)
{
    (void)fault_due;
    struct shared_prefix *prefix = context;
    if (!prefix->takes_snapshots || live->index != prefix->spread.launch)
        return;
    struct fault_state *state = fault_state_of(live, prefix->fault);
    allow_snapshots(prefix, atomic_load(&state->phase) == FAULT_ARMED);
    if (!prefix->takes_snapshots)
        return;
    WITHIN_HEAP(heap_of_c_library);
    uint64_t counter = arrival_counter(live->index, role, point);
    digest_map_put(&prefix->arrivals.by_counter, counter, count_of(&prefix->arrivals, counter) + 1);
    if (++prefix->arrivals.total < next_snapshot_at(prefix))
        return;
    const struct sandbox_snapshot *earlier =
        last_point(prefix) ? last_point(prefix)->snapshot : NULL;
    struct resume_point *added = VEC_ADD(&prefix->points);
    added->arrivals = copy_counts(&prefix->arrivals);
    if (sandbox_take_snapshot(prefix->sandbox, earlier, &added->snapshot)) {
        *prefix->bytes_of_all += snapshot_bytes(added->snapshot);
        return;
    }
    /* This is another run, with another fault. */
    atomic_store(&state->arrivals, arrivals_for_fault(prefix, &prefix->arrivals));
    in_process_resume((struct sim_launch *)live);
}

struct shared_prefix *shared_prefix_create(struct sandbox *sandbox, const struct scenario *scenario,
                                           const struct target_options *options,
                                           struct fault_spread spread, size_t *bytes_of_all)
{
    const struct launch *launch = &scenario->launches.items[spread.launch];
    struct shared_prefix *prefix = xmalloc(sizeof *prefix);
    *prefix = (struct shared_prefix){sandbox,      scenario,
                                     *options,     spread,
                                     bytes_of_all, &launch->faults.items[launch->faults.count - 1]};
    prefix->options.in_process = true;
    prefix->options.segment = sandbox_segment(sandbox);
    prefix->options.on_arrival = on_arrival;
    prefix->options.context = prefix;
    return prefix;
}

void shared_prefix_free(struct shared_prefix *prefix)
{
    if (!prefix)
        return;
    VEC_EACH (point, &prefix->points) {
        snapshot_free(point->snapshot);
        digest_map_free(&point->arrivals.by_counter);
    }
    VEC_FREE(&prefix->points);
    free(prefix);
}

/* The run and its error are on this stack, so that a snapshot has them. */
static void run_in_sandbox(void *argument)
{
    struct shared_prefix *prefix = argument;
    struct run run;
    struct error error;
    prefix->status = target_run(prefix->scenario, &prefix->options, &run, &error);
    *prefix->run = run;
    if (prefix->status < 0)
        *prefix->error = error;
}

int shared_prefix_run(struct shared_prefix *prefix, struct run *run, struct error *error)
{
    const struct resume_point *from = NULL;
    VEC_EACH (point, &prefix->points)
        if (arrivals_for_fault(prefix, &point->arrivals) < prefix->fault->when.number)
            from = point;
    prefix->run = run;
    prefix->error = error;
    prefix->arrivals = from ? copy_counts(&from->arrivals) : (struct arrival_counts){0};
    allow_snapshots(prefix, from == last_point(prefix));
    if (from)
        sandbox_resume(prefix->sandbox, from->snapshot);
    else
        sandbox_run(prefix->sandbox, run_in_sandbox, prefix);
    allow_snapshots(prefix, false);
    digest_map_free(&prefix->arrivals.by_counter);
    run->resumed = from != NULL;
    return prefix->status;
}
