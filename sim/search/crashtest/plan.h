/* The distinct states that a crash of the recorded run can leave, and the order to try them in. */
#pragma once
#include "sim/base/budget.h"
#include "sim/base/digest_map.h"
#include "sim/search/crashtest/facts.h"
#include "sim/search/crashtest/options.h"
#include "sim/target/real/recorder.h"

#define NO_SAVED_STEP (-1.0)
enum { NO_PATH = -1 };

/* A path that some state holds. A folder comes before what is in it. */
struct plan_path {
    char *text;
    int parent, depth;
};

/* A moment between two operations. */
struct crash_point {
    size_t after;
    double acknowledged; /* the latest step that was said to be saved, or NO_SAVED_STEP */
    size_t intact;       /* the state that lost nothing */
    size_t first_origin, origin_count; /* in plan.origins */
    bool is_listed; /* until then it has only its intact state, which says nothing of its worst */
};

/* One way in which a state comes about. */
struct origin {
    uint32_t point, number, losses;
};

struct state_origin {
    uint32_t state;
    struct origin origin;
};

struct crash_state {
    struct origin simplest;  /* with the fewest losses */
    struct origin costliest; /* after the latest acknowledgement */
    struct fact_set facts;
    uint32_t tier;
    uint64_t shape; /* equal for the same moment and loss in different saves */
};

struct plan {
    const struct crashtest_options *options;
    const struct recording *recording;
    VEC(struct plan_path) paths;
    struct fact_store facts;
    VEC(struct crash_point) points;
    VEC(struct crash_state) states;
    VEC(struct state_origin) origins; /* of all states; those of one point are together */
    VEC(size_t) order;                /* of the states; the finished folder is first */
    struct digest_map path_index, state_index, written_nodes;
    size_t finished;
    size_t limit;                          /* on combinations of losses at one point */
    size_t bounded_points, skipped_points; /* what was left out */
    size_t point_count;                    /* with those for which the budget left no time at all */
    size_t unplanned_points;               /* whose states are not all listed, so far */
    size_t batches, batches_listed;        /* point n has its losses listed in batch n % batches */
    struct disk_crash *cached;
    size_t cached_after;
};

/* `acknowledged` has a step, or NO_SAVED_STEP, for each operation and one more for the end. */
int plan_build(struct plan *plan, const struct crashtest_options *options,
               const struct recording *recording, const double *acknowledged,
               struct planning_budget budget, struct error *error);
/*
 * Where a crash can lose many files, plan_build lists every point's intact state but only a first
 * batch of the others. This lists the next, and appends them to the order. False if none is left.
 */
bool plan_extend(struct plan *plan, int64_t deadline_ns);
void plan_free(struct plan *plan);

/* The caller frees the state. Calls in the order of the points are the cheapest. */
void plan_state(struct plan *plan, struct origin origin, struct disk_state *state);
int plan_path_id(const struct plan *plan, const char *path);
/* Whether the recorded run put data in this file, as it did not in one that it was given. */
bool plan_run_wrote(const struct plan *plan, disk_node node);

/* For struct disk_crash_options, with the crash test's options as the context. */
bool plan_ignores(const void *options, const char *path);
/* Equal for "step-4/a" and "step-12/a". */
uint64_t path_shape(const char *path);
