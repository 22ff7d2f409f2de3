/* The invariants about the state that training starts from: roundtrip and counters. */
#include "sim/check/check.h"

/* The symptoms. */
enum {
    STATE_DIFFERS,
    GENERATOR_DIFFERS,
    WRONG_BATCHES,
    WRONG_COUNTER,
    GENERATOR_KEPT,
    WRONG_VERSION,
    OPTIMIZER_KEPT,
    STARTS_OVER_SILENTLY
};

/* The state items that go on from the checkpoint. */
static unsigned continued(const struct session *session)
{
    return session->start == CKPTSIM_RESUME ? STATE_ALL
           : session->start == CKPTSIM_WARM ? session->job->start.carry
                                            : 0;
}

static const struct save *last_source(const struct session *session)
{
    return session->loads.count > 0 ? session->loads.items[session->loads.count - 1].save : NULL;
}

static bool same_item(unsigned item, const struct progress *a, const struct progress *b)
{
    return item == STATE_STEP       ? a->step == b->step
           : item == STATE_SCHEDULE ? a->schedule_step == b->schedule_step
           : item == STATE_DATA     ? memcmp(&a->data, &b->data, sizeof a->data) == 0
                                    : a->generator == b->generator;
}

/* NULL if the item is as some ps gave it to the save (`cut` judges whether they agree). */
static const struct progress *differs_from_saved(const struct save *save, unsigned item,
                                                 const struct progress *actual)
{
    const struct progress *saved = NULL;
    for (size_t ps = save_shards(save); ps-- > 0;) {
        if (!save->taken[ps])
            continue;
        saved = &save->taken[ps]->state->progress;
        if (same_item(item, saved, actual))
            return NULL;
    }
    return saved;
}

enum lost_state { LOST_NOTHING, LOST_ROWS, LOST_WEIGHTS, LOST_SLOTS, LOST_STEP_COUNTS };
static const char *const lost_names[] = {NULL, "rows", "weights", "optimizer slots",
                                         "optimizer's step counts"};

static enum lost_state find_loss(const struct session *session, size_t param,
                                 const struct load *load, int saved_param)
{
    const struct save *save = load->save;
    enum optimizer optimizer = session->job->train.optimizer;
    struct param_state saved = param_total(save->taken, save_shards(save), saved_param);
    struct param_state actual = session_total(session, false, param);
    if (saved.values != actual.values)
        return session->job->model.params.items[param].table ? LOST_ROWS : LOST_WEIGHTS;
    if (!(continued(session) & STATE_OPTIMIZER) ||
        save->session->job->train.optimizer != optimizer ||
        save->session->job->model.params.items[saved_param].frozen !=
            session->job->model.params.items[param].frozen)
        return LOST_NOTHING;
    if (saved.slots != actual.slots)
        return LOST_SLOTS;
    return optimizer == OPTIMIZER_ADAM && saved.optimizer_steps != actual.optimizer_steps
               ? LOST_STEP_COUNTS
               : LOST_NOTHING;
}

void check_roundtrip(struct check *check)
{
    const struct session *session = check->ledger->session;
    if (check->moment != AT_STARTED)
        return;
    const struct model *model = &session->job->model;
    for (size_t i = 0; i < model->params.count; i++) {
        int saved_param;
        const struct load *load = source_of(session, i, &saved_param);
        enum lost_state lost = load ? find_loss(session, i, load, saved_param) : LOST_NOTHING;
        if (lost == LOST_NOTHING)
            continue;
        bool kept = ((const struct ckptsim_rebased_param *)session->rebased->data)[i].keep_values;
        violate(check, STATE_DIFFERS, "starts with other %s for %s than %s/%s was saved from",
                lost_names[lost], model->params.items[i].name, load->began->path, load->began->name)
            ->reason = lost * 2U + kept;
        if (!kept)
            explain(
                check,
                "it was initialised afresh: no ps loaded it, or the rebase decision dropped it");
        else if (lost >= LOST_SLOTS && session_total(session, false, i).optimizer_steps == 0)
            explain(check, "the optimizer starts afresh: no ps loaded it, or the rebase decision "
                           "dropped it");
        cite(check, load->save->began);
        cite(check, load->began);
        return;
    }
    const struct save *save = last_source(session);
    for (int ps = 0; save && continued(session) & STATE_GENERATOR && ps < session->job->cluster.ps;
         ps++) {
        if (differs_from_saved(save, STATE_GENERATOR,
                               &session->ps_states[ps].items[0]->state->progress)) {
            violate(
                check, GENERATOR_DIFFERS,
                "starts with another state of the random generator than was saved at step %" PRId64,
                save->began->step);
            cite(check, save->began);
            return;
        }
    }
}

static bool check_progress_of(struct check *check, const struct record *started)
{
    static const struct {
        unsigned item;
        const char *name;
        size_t offset;
    } counters[] = {
        {STATE_STEP, "step", offsetof(struct progress, step)},
        {STATE_SCHEDULE, "schedule step", offsetof(struct progress, schedule_step)},
        {STATE_DATA, "data position", offsetof(struct progress, data.next)},
    };
    const struct session *session = check->ledger->session;
    const struct save *save = last_source(session);
    const struct progress *actual = &started->state->progress;
    const struct train *train = &session->job->train;
    int64_t step = session->job->start.start_step;
    struct progress fresh = {step, step,
                             .data.next = step * train->grads_to_wait * train->micro_batch_size};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        unsigned item = counters[i].item;
        const struct progress *right = !(continued(session) & item)
                                           ? (same_item(item, &fresh, actual) ? NULL : &fresh)
                                       : save ? differs_from_saved(save, item, actual)
                                              : NULL;
        if (!right)
            continue;
        int64_t got = *(const int64_t *)((const char *)actual + counters[i].offset);
        int64_t due = *(const int64_t *)((const char *)right + counters[i].offset);
        if (got == due)
            violate(check, WRONG_BATCHES,
                    "starts with the wrong micro-batches marked as done past sample %" PRId64, got);
        else
            violate(check, WRONG_COUNTER, "starts at %s %" PRId64 ", not %" PRId64,
                    counters[i].name, got, due)
                ->reason = i * 2 + (right == &fresh);
        explain(check, right == &fresh ? "it should follow start_step"
                                       : "it should continue from the checkpoint");
        if (session->start == CKPTSIM_RESUME && start_may_be_warm(&session->job->start) &&
            same_item(item, &fresh, actual))
            explain(check, "it starts warm again, although its own folder has a newer checkpoint");
        cite(check, started);
        return false;
    }
    if (continued(session) & STATE_GENERATOR ||
        actual->generator == progress_at(train, step).generator)
        return true;
    violate(check, GENERATOR_KEPT, "starts with a random generator that has been used before");
    explain(check, "the launch does not carry the generator");
    cite(check, started);
    return false;
}

static bool is_saved_version(const struct save *save, int param, int64_t version)
{
    for (size_t ps = 0; ps < save_shards(save); ps++)
        if (save->taken[ps] && save->taken[ps]->state->params[param].held &&
            save->taken[ps]->state->params[param].version == version)
            return true;
    return false;
}

static bool check_param_counters(struct check *check, const struct record *started, size_t param)
{
    const struct session *session = check->ledger->session;
    const char *name = session->job->model.params.items[param].name;
    const struct param_state *state = &started->state->params[param];
    int flag = start_reset_flag(&session->job->start, session->start);
    bool reset = flag == CKPTSIM_NONE ? session->start != CKPTSIM_RESUME : flag;
    int saved;
    const struct load *load = reset ? NULL : source_of(session, param, &saved);
    int64_t due = load ? param_total(load->save->taken, save_shards(load->save), saved).version
                       : started->state->progress.step;
    const int64_t versions[] = {
        state->version,
        ((const struct ckptsim_rebased_param *)session->rebased->data)[param].worker_version};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (load ? is_saved_version(load->save, saved, versions[i]) : versions[i] == due)
            continue;
        violate(check, WRONG_VERSION, "starts %s at version %" PRId64 " on %s, not %" PRId64, name,
                versions[i], i ? "the workers" : "the ps", due)
            ->reason = i * 2U + (load != NULL);
        explain(check, load ? "without a reset, a loaded parameter keeps its saved version"
                            : "a parameter that is new or reset starts at the start step");
        cite(check, started);
        return false;
    }
    if (continued(session) & STATE_OPTIMIZER || state->optimizer_steps == 0)
        return true;
    violate(check, OPTIMIZER_KEPT, "starts %s with an optimizer that has taken %" PRId64 " steps",
            name, state->optimizer_steps);
    explain(check, "the launch does not carry the optimizer");
    return false;
}

/* `auto` means a resume once a checkpoint was published. `newest` checks the intact case. */
static void check_fresh_start_is_due(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    const char *dir = ledger->job->checkpoint.dir;
    if (ledger->job->start.mode != START_AUTO || ledger->session->start == CKPTSIM_RESUME ||
        ledger_latest(ledger, (struct save_filter){dir, .acknowledged = true, .intact = true}))
        return;
    VEC_EACH (each, &ledger->saves) {
        const struct save *save = *each;
        if (save->acknowledged && strcmp(save->dir, dir) == 0 && save_has_remains(ledger, save)) {
            violate(check, STARTS_OVER_SILENTLY,
                    "starts over without a word, although %s/%s was published", dir,
                    save->began->name);
            explain(check, "that checkpoint is damaged, so the launch should refuse to start");
            cite(check, save->began);
            return;
        }
    }
}

void check_counters(struct check *check)
{
    const struct session *session = check->ledger->session;
    if (check->moment == AT_LOADED)
        check_fresh_start_is_due(check);
    for (int ps = 0; check->moment == AT_STARTED && ps < session->job->cluster.ps; ps++) {
        const struct record *started = session->ps_states[ps].items[0];
        if (!check_progress_of(check, started))
            return;
        for (size_t i = 0; i < session->job->model.params.count; i++)
            if (started->state->params[i].held && !check_param_counters(check, started, i))
                return;
    }
}
