#include "sim/search/crashtest/set_orders.h"

#include "runtime/base/clock.h"
#include "sim/base/terminal.h"

static int search_seeds(struct resume_sweep *sweep, struct order_test *test, struct error *error)
{
    for (int seed = USUAL_HASH_SEED + 1;
         seed <= LAST_HASH_SEED && monotonic_ns() < sweep->deadline_ns; seed++) {
        progress_show("resuming with hash seed %d", seed);
        int fails = sweep_try_order(sweep, test->state, (struct set_order){seed}, error);
        if (fails > 0)
            test->failing_seed = seed;
        if (fails != 0)
            return fails < 0 ? fails : 0;
    }
    test->is_unsettled = true;
    return 0;
}

int set_orders_try(struct resume_sweep *sweep, struct order_test *test, struct error *error)
{
    const struct probe *probe = crash_reference_midway(sweep->reference);
    *test = (struct order_test){sweep->plan->points.items[probe->point].intact};
    enum resume_verdict usual = sweep_verdict_at(sweep, test->state, probe->point);
    /* For a resume that fails already, another order only helps to say why. */
    if (!probe->resume.recording.end.ran_python || usual == VERDICT_HANG ||
        sweep->subject->options->max_states == 1 || monotonic_ns() >= sweep->deadline_ns)
        return 0;
    progress_show("resuming with sets in another order");
    int fails = sweep_try_order(sweep, test->state, (struct set_order){.is_reversed = true}, error);
    if (fails < 0)
        return fails;
    if (usual != VERDICT_CLEAN && !fails)
        test->failing_seed = USUAL_HASH_SEED;
    return usual == VERDICT_CLEAN && fails ? search_seeds(sweep, test, error) : 0;
}

void set_orders_explain(const struct resume_sweep *sweep, const struct order_test *test,
                        crash_findings *found)
{
    if (!test->failing_seed)
        return;
    VEC_EACH (each, found) {
        const struct resume_run *run = sweep_run_of(sweep, each->state);
        if (!each->is_whole || run->flaky ||
            each->verdict != sweep->verdicts.items[test->state].verdict ||
            (run->hash_seed ?: USUAL_HASH_SEED) != test->failing_seed)
            continue;
        each->hash_seed = test->failing_seed;
        each->finding.fix = "sort a set before its order decides anything";
    }
}
