/* Which states need no resume, because one like them has failed. */
#include "sim/search/crashtest/sweep.h"

/*
 * The same moment and loss in another save would show the same bug again. If a confirmation
 * withdraws the failure, those states are open again, and so a clean test has tried them all.
 */
void sweep_explain_states(struct resume_sweep *sweep)
{
    const struct plan *plan = sweep->plan;
    struct digest_map failing = {0};
    for (size_t state = 0; state < plan->states.count && !plan->options->exhaustive; state++)
        if (sweep->verdicts.items[state].verdict != VERDICT_CLEAN)
            digest_map_put(&failing, plan->states.items[state].shape, state);
    /* A shape that has also passed depends on the save, so each of its states is tried. */
    for (size_t state = 0; state < plan->states.count; state++)
        if (sweep_run_of(sweep, state) && sweep->verdicts.items[state].verdict == VERDICT_CLEAN)
            digest_map_put(&failing, plan->states.items[state].shape, SIZE_MAX);
    sweep->explained_by.count = sweep->explained = 0;
    for (size_t state = 0; state < plan->states.count; state++) {
        const size_t *same = digest_map_find(&failing, plan->states.items[state].shape);
        bool is_explained = same && *same != SIZE_MAX && !sweep->only_whole_saves &&
                            sweep->run_of.items[state] == NO_RUN && !sweep_is_whole(sweep, state);
        VEC_PUSH(&sweep->explained_by, is_explained ? (int)*same : NO_STATE);
        sweep->explained += is_explained;
    }
    digest_map_free(&failing);
}
