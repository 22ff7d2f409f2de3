/* The invariant that the surviving updates cover the stream of samples, with no gap or overlap. */
#include <sys/param.h>

#include "sim/check/check.h"

/* The symptoms. */
enum { TOO_FEW_UPDATES, SKIPPED, REPEATED, EARLY };

struct sample_range {
    int64_t first, end;
    const struct record *applied;
};
typedef VEC(struct sample_range) spans;

static int by_position(const void *left, const void *right)
{
    const struct sample_range *a = left;
    const struct sample_range *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(a->applied->time, b->applied->time);
}

/* Follows one ps through each session, or its stand-in where there were fewer. Gives the updates.
 */
static int64_t collect(const lineage *links, int ps, spans *out)
{
    int64_t updates = 0;
    VEC_EACH (link, links) {
        const struct job *job = link->session->job;
        const record_list *states = &link->session->ps_states[ps % job->cluster.ps];
        size_t survivors =
            link->left_by ? link->left_by->taken_after[ps % job->cluster.ps] : states->count;
        for (size_t i = 0; i < survivors; i++) {
            const struct record *record = states->items[i];
            const struct applied_batch *batches = record->data;
            updates += record->kind == EVENT_APPLIED;
            for (size_t b = 0; b < record->size / sizeof *batches; b++)
                VEC_PUSH(out, {batches[b].batch, batches[b].batch + job->train.micro_batch_size,
                               record});
        }
    }
    VEC_SORT(out, by_position);
    return updates;
}

static struct data_position origin_of(const struct session *root)
{
    const struct job *job = root->job;
    if (root->start == CKPTSIM_WARM && job->start.carry & STATE_DATA)
        return root->ps_states[0].items[0]->state->progress.data; /* `counters` has checked it */
    return (struct data_position){job->start.start_step * job->train.grads_to_wait *
                                  job->train.micro_batch_size};
}

static void blame(struct check *check, int symptom, int64_t position,
                  const struct sample_range *one, const struct sample_range *other)
{
    static const char *const how[] = {
        [SKIPPED] = "by no update", [REPEATED] = "twice", [EARLY] = "before its turn"};
    int64_t samples = check->ledger->job->train.samples;
    violate(check, symptom, "completes with sample %" PRId64 " of epoch %" PRId64 " applied %s",
            position % samples, position / samples, how[symptom]);
    if (one)
        cite(check, one->applied);
    cite(check, other->applied);
}

/*
 * No sample before this position may be left out. A slow worker's batch can wait for a later launch
 * only if every ps still counts it as to do, and this one had no chance to get to it.
 */
static int64_t settled_position(const struct ledger *ledger)
{
    const struct session *last = ledger->session;
    bool cut_short = ledger->run->launches.items[ledger->launch].input_ended;
    int64_t settled = 0;
    for (int ps = 0; ps < last->job->cluster.ps; ps++) {
        settled = MAX(settled, last_state(&last->ps_states[ps])->state->progress.data.next);
        VEC_EACH (record, &last->ps_states[ps]) {
            const struct applied_batch *batches = (*record)->data;
            for (size_t i = 0; !cut_short && i < (*record)->size / sizeof *batches; i++)
                settled = MAX(settled, batches[i].batch);
        }
    }
    return settled;
}

static bool check_cover(struct check *check, const struct session *root, const spans *applied)
{
    struct data_position origin = origin_of(root);
    int64_t settled = settled_position(check->ledger);
    int64_t next = origin.next;
    const struct sample_range *previous = NULL;
    VEC_EACH (span, applied) {
        while (next < span->first && data_is_done(&origin, next, &root->job->train))
            next += root->job->train.micro_batch_size;
        if (span->first < next || (span->first > next && next < settled)) {
            blame(check,
                  span->first > next ? SKIPPED
                  : previous         ? REPEATED
                                     : EARLY,
                  span->first > next ? next : span->first, previous, span);
            return false;
        }
        next = span->end;
        previous = span;
    }
    return true;
}

void check_once(struct check *check)
{
    if (!can_judge_whole_job(check))
        return;
    AUTO_FREE lineage links = lineage_of(check->ledger->session);
    if (links.count == 0)
        leave_unjudged(check, OBSTACLE_UNKNOWN_PARENT);
    int64_t most_ps = 0;
    VEC_EACH (link, &links)
        most_ps =
            link->session->job->cluster.ps > most_ps ? link->session->job->cluster.ps : most_ps;
    bool holds = true;
    for (int ps = 0; holds && ps < most_ps; ps++) {
        const struct session *root = links.items[0].session;
        AUTO_FREE spans applied = {0};
        int64_t updates = collect(&links, ps, &applied);
        int64_t due = target_step(check->ledger) - root->job->start.start_step;
        holds = check_cover(check, root, &applied);
        if (holds && updates < due) {
            violate(check, TOO_FEW_UPDATES,
                    "completes with only %" PRId64 " of its %" PRId64 " updates applied", updates,
                    due);
            holds = false;
        }
    }
}
