/* The method of set_order.h, for the baseline of a real job. */
#include <err.h>
#include <limits.h>

#include "sim/base/terminal.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/save_watch.h"

static int rate_resume(struct live_launch *live, const struct real_launch *resumed)
{
    AUTO_FREE char *scratch = real_private_path(live->run->real->context, "save");
    return resumed->outcome == OUTCOME_COMPLETED
               ? live->options->rate_resume(resumed, scratch, live->error)
               : RESUME_DIVERGES;
}

/* What a resume cost: the saves that it had to make, or INT_MAX if it went wrong. Or -1. */
static int resume_cost(struct live_launch *live, const struct real_launch *resumed)
{
    int rating = rate_resume(live, resumed);
    return rating < 0 ? -1 : rating == RESUME_DIVERGES ? INT_MAX : (int)resumed->saves.count;
}

/* If the second run differs only by its hash seed, one with the first seed takes its place. */
static int rule_out_set_order(struct live_launch *live, struct real_baseline *baseline,
                              struct side_run side)
{
    int rating = rate_resume(live, &baseline->resume_midway);
    if (rating != RESUME_INCOMPARABLE)
        return rating < 0 ? -1 : 0;
    AUTO(real_launch_free) struct real_launch again;
    side.order.hash_seed = FIRST_HASH_SEED;
    if (side_run_start(&side, &again, live->error) < 0)
        return -1;
    if (again.outcome != OUTCOME_COMPLETED)
        return 0;
    saves_mark_unwatched(&again, &baseline->layout);
    struct real_launch second = baseline->second;
    baseline->second = again;
    rating = rate_resume(live, &baseline->resume_midway);
    if (rating == RESUME_DIVERGES)
        again = second;
    else
        baseline->second = second;
    return rating < 0 ? -1 : 0;
}

static int cost_in_order(struct live_launch *live, struct side_run side, size_t after)
{
    AUTO(real_launch_free) struct real_launch resumed;
    if (side_run_resume(side, after, &resumed, live->error) < 0)
        return -1;
    saves_mark_unwatched(&resumed, &side.baseline->layout);
    return resume_cost(live, &resumed);
}

int set_order_search(struct live_launch *live, struct real_baseline *baseline, struct side_run side,
                     size_t after)
{
    if (!live->options->rate_resume || !baseline->resume_midway.ran_python ||
        baseline->second.outcome != OUTCOME_COMPLETED)
        return 0;
    if (rule_out_set_order(live, baseline, side) < 0)
        return -1;
    if (live->spec->real.hash_seed)
        return 0;
    side.start = forking_choose(live->run->real->context, live->spec);
    side.order.is_reversed = true;
    int usual = resume_cost(live, &baseline->resume_midway);
    int reversed = usual < 0 || usual == INT_MAX ? usual : cost_in_order(live, side, after);
    if (reversed < 0)
        return -1;
    if (usual == INT_MAX || usual > reversed)
        baseline->failing_hash_seed = USUAL_HASH_SEED;
    if (reversed <= usual)
        return 0;
    for (int seed = USUAL_HASH_SEED + 1; seed <= LAST_HASH_SEED; seed++) {
        side.order = (struct set_order){seed};
        int cost = cost_in_order(live, side, after);
        if (cost > usual)
            baseline->failing_hash_seed = seed;
        if (cost < 0 || cost > usual)
            return cost < 0 ? -1 : 0;
    }
    progress_clear();
    warnx("%s: " NO_HASH_SEED_FOUND, live->run->scenario->path);
    return 0;
}
