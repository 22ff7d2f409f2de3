/* The invariant that a sync job ends with the very bits of a job that nothing ever interrupted. */
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/model/transfer.h"
#include "sim/check/check.h"
#include "sim/check/reference.h"
#include "sim/history/observe.h"

/* The symptoms. */
enum { OTHER_BITS };

struct reference_difference {
    const struct record *state; /* of a ps, or NULL if there is no difference */
    const char *param, *part;
};

static enum obstacle find_obstacle(const lineage *links)
{
    if (links->count == 0)
        return OBSTACLE_UNKNOWN_PARENT;
    for (size_t i = 0; i < links->count; i++) {
        const struct train *train = &links->items[i].session->job->train;
        if (train->mode != TRAIN_SYNC)
            return OBSTACLE_ASYNC;
        if (train->grads_to_wait < train->micro_batches)
            return OBSTACLE_PARTIAL_STEPS;
    }
    VEC_EACH (load, &links->items[0].session->loads)
        for (int ps = 0; !load->save || ps < load->save->session->job->cluster.ps; ps++)
            if (!load->save || !load->save->taken[ps] || !load->save->taken[ps]->data)
                return OBSTACLE_UNKNOWN_SOURCE;
    return OBSTACLE_NONE;
}

/* A warm start takes the values that the ps held when they were saved, not those that were read. */
static struct store *first_state(const struct session *root)
{
    const struct job *job = root->job;
    struct store *store = reference_create(&job->model, &job->train, job->start.start_step);
    VEC_EACH (load, &root->loads) {
        for (int64_t ps = load->save->session->job->cluster.ps; ps-- > 0;)
            store_unpack(store, STATE_DENSE | STATE_TABLES | job->start.carry,
                         load->save->taken[ps]->data);
        store->source++;
    }
    return store;
}

/* A later launch may have other settings, or other parameters. */
static struct store *carry_over(struct store *store, const struct job *job)
{
    struct store *next = reference_create(&job->model, &job->train, 0);
    AUTO(buffer_free) struct buffer packed = {0};
    store_pack(store, STATE_ALL, false, WHOLE_MODEL, &packed);
    store_unpack(next, STATE_ALL, packed.data);
    store_destroy(store);
    return next;
}

/* Compares with each ps's state after that many updates, or its last if it had fewer. */
static struct reference_difference compare(const struct store *store, const struct session *session,
                                           size_t updates)
{
    const struct model *model = store->model;
    size_t shards = session->job->cluster.ps;
    const struct record *states[MAX_ROLES] = {0};
    for (size_t ps = 0; ps < shards; ps++)
        states[ps] = updates < session->ps_states[ps].count ? session->ps_states[ps].items[updates]
                                                            : last_state(&session->ps_states[ps]);
    AUTO_FREE struct observed *right = xcalloc(1, observed_size(model));
    observe_store(store, true, right);
    struct reference_difference difference = {0};
    for (size_t i = 0; !difference.state && i < model->params.count; i++) {
        struct param_state actual = param_total(states, shards, i);
        if (actual.values != right->params[i].values || actual.slots != right->params[i].slots)
            difference = (struct reference_difference){
                states[0], model->params.items[i].name,
                actual.values != right->params[i].values ? "values" : "optimizer slots"};
    }
    return difference;
}

/* Gives the difference at the end; or, if asked to look at every step, the first one. */
static struct reference_difference retrace(const struct check *check, const lineage *links,
                                           bool every_step, int64_t *step)
{
    struct store *store = first_state(links->items[0].session);
    struct reference_difference difference = {0};
    for (size_t i = 0; !difference.state && i < links->count; i++) {
        const struct ancestor *link = &links->items[i];
        if (store->train != &link->session->job->train)
            store = carry_over(store, link->session->job);
        int64_t until = link->left_by ? link->left_by->taken[0]->state->progress.step
                                      : target_step(check->ledger);
        for (size_t updates = 0;; updates++) {
            if (every_step)
                difference = compare(store, link->session, updates);
            if (difference.state || store->progress.step >= until)
                break;
            reference_step(store);
        }
    }
    if (!difference.state)
        difference = compare(store, check->ledger->session, SIZE_MAX);
    *step = store->progress.step;
    store_destroy(store);
    return difference;
}

/* A digest of all that the reference is made from, and of all that it is compared with. */
static uint64_t digest_comparison(const struct check *check, const lineage *links)
{
    uint64_t digest = links->items[0].session->job->start.start_step;
    VEC_EACH (link, links) {
        const struct job *job = link->session->job;
        digest = rng_derive(digest, link->left_by ? link->left_by->taken[0]->state->progress.step
                                                  : target_step(check->ledger));
        digest = XXH3_64bits_withSeed(&job->train, sizeof job->train, digest);
        VEC_EACH (param, &job->model.params) {
            digest = XXH3_64bits_withSeed(param->name, strlen(param->name), digest);
            digest = XXH3_64bits_withSeed(&param->table,
                                          sizeof *param - offsetof(struct param, table), digest);
        }
    }
    const struct session *session = check->ledger->session;
    for (size_t i = 0; i < session->job->model.params.count; i++) {
        struct param_state total = session_total(session, true, i);
        digest = rng_derive(rng_derive(digest, total.values), total.slots);
    }
    return digest;
}

/* Most runs of a search end alike, so a comparison that has come out equal is not made again. */
static bool ends_as_reference(const struct check *check, const lineage *links)
{
    static uint64_t equal[1024];
    uint64_t digest = digest_comparison(check, links);
    bool is_warm = links->items[0].session->loads.count > 0; /* the digest lacks what it loaded */
    if (!is_warm && equal[digest % COUNT_OF(equal)] == digest)
        return true;
    int64_t step;
    if (retrace(check, links, false, &step).state)
        return false;
    if (!is_warm)
        equal[digest % COUNT_OF(equal)] = digest;
    return true;
}

void check_equivalent(struct check *check)
{
    if (!can_judge_whole_job(check))
        return;
    AUTO_FREE lineage links = lineage_of(check->ledger->session);
    enum obstacle obstacle = find_obstacle(&links);
    int64_t step;
    if (obstacle != OBSTACLE_NONE) {
        leave_unjudged(check, obstacle);
    } else if (!ends_as_reference(check, &links)) {
        struct reference_difference first = retrace(check, &links, true, &step);
        violate(check, OTHER_BITS, "ends with other bits than an uninterrupted run");
        explain(check, "the first to differ are the %s of %s, at step %" PRId64, first.part,
                first.param, step);
        if (first.state)
            cite(check, first.state);
    }
}
