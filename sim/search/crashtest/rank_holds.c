#include "sim/search/crashtest/rank_holds.h"

#include "runtime/base/clock.h"
#include "sim/base/digest_map.h"
#include "sim/formats/elements.h"

/* The rank that the crash waits for goes on well before the others do. */
enum { SHORT_HOLD_MS = 400, LONG_HOLD_MS = 1500 };

/* The operations of the plain run at which a rank stood; either may be NULL. */
struct rank_place {
    const struct seen_op *last_made, *first_unmade;
};

static uint64_t change_key(const struct disk_log *log, size_t index)
{
    AUTO_FREE char *text = disk_op_describe(log, index);
    return digest_bytes(0, text, strlen(text));
}

/* For each change of the recording, how often it had been made before the crash. */
static void count_changes(const struct recording *recording, size_t after, struct digest_map *made)
{
    for (size_t index = recording->first_op; index < disk_log_length(recording->log); index++) {
        uint64_t key = change_key(recording->log, index);
        const size_t *count = digest_map_find(made, key);
        digest_map_put(made, key, (count ? *count : 0) + (index < after));
    }
}

/* Gives the rank that made the last change before the crash, or -1. */
static int find_places(const struct recording *recording, size_t after,
                       const struct real_launch *launch, const seen_ops *ops,
                       struct rank_place *places)
{
    AUTO(digest_map_free) struct digest_map made = {0};
    count_changes(recording, after, &made);
    uint64_t last = change_key(recording->log, after - 1);
    int leader = -1;
    size_t logged = 0;
    VEC_EACH (op, ops) {
        struct rank_place *place = &places[op->record->role];
        for (; logged < op->logged; logged++) {
            uint64_t key = change_key(launch->ops.log, launch->ops.first + logged);
            size_t *count = digest_map_find(&made, key);
            /* A change of a file with a random name has no like in the recording. */
            if (!count || place->first_unmade)
                continue;
            if (*count == 0) {
                place->first_unmade = op;
                continue;
            }
            --*count;
            place->last_made = op;
            if (key == last)
                leader = op->record->role;
        }
    }
    return leader;
}

static char *moment_after(const struct seen_op *op)
{
    struct seen_op next = *op;
    next.number++;
    return seen_op_moment(&next);
}

/* The caller frees it. */
static char *format_holds(const struct rank_place *places, int ranks, int awaited, int unheld)
{
    struct buffer holds = {0};
    for (int rank = 0; rank < ranks; rank++) {
        if (!places[rank].first_unmade || rank == unheld)
            continue;
        AUTO_FREE char *moment = seen_op_moment(places[rank].first_unmade);
        buffer_printf(&holds, "{slow_io: worker/%d, delay: %dms, times: 1, %s}, ", rank,
                      rank == awaited ? SHORT_HOLD_MS : LONG_HOLD_MS, moment);
    }
    return holds.data;
}

void rank_holds_find(const struct recording *recording, size_t after, const struct run *plain,
                     const seen_ops *ops, held_crashes *crashes)
{
    const struct real_launch *launch = &plain->real->launches.items[0];
    int ranks = cluster_roles(&launch->spec->job.cluster);
    if (ranks < 2 || after <= recording->first_op)
        return;
    AUTO_FREE struct rank_place *places = xcalloc(ranks, sizeof *places);
    int leader = find_places(recording, after, launch, ops, places);
    if (leader < 0)
        return;
    for (int rank = 0; rank < ranks; rank++) {
        if (rank == leader || !places[rank].first_unmade)
            continue;
        VEC_PUSH(crashes,
                 {format_holds(places, ranks, -1, leader), moment_after(places[leader].last_made)});
        /* The leader may wait at a barrier instead. Then a rank that was behind names the moment.
         */
        VEC_PUSH(crashes,
                 {format_holds(places, ranks, rank, -1), moment_after(places[rank].first_unmade)});
        return;
    }
}
