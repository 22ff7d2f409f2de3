/*
 * The invariant about versions. A gradient's staleness is found from the values that it was
 * computed with, and not from the version that it claims.
 */
#include <sys/param.h>

#include "sim/check/check.h"

/* The symptoms. */
enum { GOES_BACK, DISCARDED_VALUES, TOO_STALE };

/* A worker that survives a rollback gives up the discarded values later, at some pull. */
static bool was_discarded(const struct session *session, const struct record *record, size_t param)
{
    if (record->kind != EVENT_PULLED || session->job->model.params.items[param].table)
        return false;
    for (int ps = 0; ps < session->job->cluster.ps; ps++)
        VEC_EACH (held, &session->ps_states[ps])
            if ((*held)->state->params[param].held &&
                (*held)->state->params[param].values == record->state->params[param].values)
                return false;
    return true;
}

static bool check_no_fall(struct check *check, const struct record *before)
{
    const struct job *job = check->ledger->job;
    for (size_t i = 0; before && i < job->model.params.count; i++) {
        const struct param_state *was = &before->state->params[i];
        const struct param_state *is = &check->record->state->params[i];
        if (!was->held || !is->held || is->version >= was->version ||
            was_discarded(check->ledger->session, before, i))
            continue;
        violate(check, GOES_BACK,
                "takes %s back from version %" PRId64 " to %" PRId64 " on %s, with no rollback",
                job->model.params.items[i].name, was->version, is->version,
                role_name(&job->cluster, check->record->role).text);
        cite(check, before);
        cite(check, check->record);
        return false;
    }
    return true;
}

/* Updates between the values that were pulled and the one being applied; -1 if there is no such. */
static int64_t lag_of(const struct session *session, const record_list *states, size_t param,
                      const struct record *pull)
{
    const struct job *job = session->job;
    const struct param_state *used = &pull->state->params[param];
    bool table = job->model.params.items[param].table;
    /* Rows are never kept by a worker, and until then it may count their versions its own way. */
    if (table && (states != session->ps_states +
                                MAX(0, route_param(&job->model, param, job->protocol.layout.routing,
                                                   job->cluster.ps)) ||
                  pull->step <= MAX(session->rebased->step, job->train.warmup_steps)))
        return 0;
    for (size_t i = states->count - 1; i-- > 0;) {
        const struct param_state *held = &states->items[i]->state->params[param];
        if (table ? held->version == used->version : held->values == used->values)
            return (int64_t)(states->count - 2 - i);
    }
    return -1;
}

static bool check_gradient(struct check *check, const record_list *states,
                           const struct record *pull)
{
    const struct job *job = check->ledger->job;
    int64_t bound = train_staleness_bound(&job->train);
    for (size_t i = 0; i < job->model.params.count; i++) {
        if (!check->record->state->params[i].held || !pull->state->params[i].held)
            continue;
        int64_t lag = lag_of(check->ledger->session, states, i, pull);
        const char *name = job->model.params.items[i].name;
        if (lag < 0) {
            violate(check, DISCARDED_VALUES,
                    "applies a gradient from values of %s that a rollback discarded", name);
            explain(check, "%s held version %" PRId64 ", and ps/%d had version %" PRId64,
                    role_name(&job->cluster, pull->role).text, pull->state->params[i].version,
                    check->record->role,
                    states->items[states->count - 2]->state->params[i].version);
        } else if (bound >= 0 && lag > bound) {
            violate(check, TOO_STALE,
                    "applies a gradient of %s that is %" PRId64
                    " steps stale; the bound is %" PRId64,
                    name, lag, bound);
        } else {
            continue;
        }
        cite(check, pull);
        cite(check, check->record);
        return false;
    }
    return true;
}

void check_versions(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    const struct record *record = check->record;
    if (check->moment == AT_PULLED)
        check_no_fall(check, ledger->pull_before);
    if (check->moment != AT_APPLIED)
        return;
    const record_list *states = &ledger->session->ps_states[record->role];
    if (!check_no_fall(check, states->items[states->count - 2]))
        return;
    const struct applied_batch *batches = record->data;
    for (size_t i = 0; i < record->size / sizeof *batches; i++) {
        const struct record *pull = ledger_pull(ledger, record->generation, batches[i].ticket);
        if (!pull)
            die("the trace has a gradient that no worker computed");
        if (!check_gradient(check, states, pull))
            return;
    }
}
