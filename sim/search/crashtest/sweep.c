#include "sim/search/crashtest/sweep.h"

#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/crashtest/view.h"

struct trial_result {
    struct trial_outcome outcome;
    uint8_t view[]; /* a byte for each path of the plan */
};

/* A trial has a process of its own, since a tracer waits for any child and may unshare. */
struct pooled_trial {
    const struct resume_sweep *sweep;
    size_t state;
    struct origin origin;
    struct resume_request request;
    bool isolated; /* in a namespace, so that others can run beside it */
    struct trial_result *result;
};

void sweep_open(struct resume_sweep *sweep, struct crash_reference *reference, int jobs,
                int64_t deadline_ns)
{
    *sweep = (struct resume_sweep){
        reference->subject,    reference, reference->plan, .jobs = jobs, .deadline_ns = deadline_ns,
        .next_id = PROBE_COUNT};
    owed_start(&sweep->owed, reference);
    /* With a pattern that cannot be applied there can be no pass, so the test is kept short. */
    const struct crashtest_options *options = sweep->subject->options;
    bool crashes = options->faults >> TRY_KILL & 1 || options->model != DISK_KILL;
    sweep->only_whole_saves = options->quick || !crashes || sweep->owed.misfit;
    pool_open(&sweep->pool, jobs);
    sweep->trials = xcalloc(jobs, sizeof *sweep->trials);
    sweep->slots = jobs;
}

static void forget_runs(struct resume_sweep *sweep)
{
    VEC_EACH (lens, &sweep->lenses) {
        free(lens->view);
        digest_map_free(&lens->runs);
    }
    VEC_FREE(&sweep->lenses);
    VEC_FREE(&sweep->runs);
    VEC_FREE(&sweep->run_of);
}

void sweep_close(struct resume_sweep *sweep)
{
    pool_close(&sweep->pool);
    for (int i = 0; i < sweep->slots; i++)
        free(sweep->trials[i].result);
    free(sweep->trials);
    forget_runs(sweep);
    VEC_FREE(&sweep->verdicts);
    VEC_FREE(&sweep->explained_by);
    owed_free(&sweep->owed);
}

static enum resume_verdict judge(const struct resume_sweep *sweep, size_t state,
                                 const struct trial_outcome *outcome, size_t point)
{
    bool ended_well = outcome->by_restart || traced_end_is_success(&outcome->end);
    return ended_well && !outcome->saves_differ && owed_is_lost(&sweep->owed, state, point, outcome)
               ? VERDICT_LOST_WORK
               : outcome->verdict;
}

const struct resume_run *sweep_run_of(const struct resume_sweep *sweep, size_t state)
{
    int run = sweep->run_of.items[state];
    return run == NO_RUN ? NULL : &sweep->runs.items[run];
}

enum resume_verdict sweep_verdict_at(const struct resume_sweep *sweep, size_t state, size_t point)
{
    const struct resume_run *run = sweep_run_of(sweep, state);
    return run ? judge(sweep, state, &run->outcome, point) : VERDICT_CLEAN;
}

static void consider(struct resume_sweep *sweep, size_t state, struct origin origin)
{
    struct state_verdict *worst = &sweep->verdicts.items[state];
    if (sweep_verdict_at(sweep, state, origin.point) == VERDICT_LOST_WORK &&
        (worst->verdict != VERDICT_LOST_WORK || origin.losses < worst->origin.losses))
        *worst = (struct state_verdict){VERDICT_LOST_WORK, origin};
}

/* What one resume shows can raise what is owed at every later crash, so all is judged anew. */
static void update_verdicts(struct resume_sweep *sweep)
{
    const struct plan *plan = sweep->plan;
    while (sweep->run_of.count < plan->states.count)
        VEC_PUSH(&sweep->run_of, NO_RUN);
    VEC(const struct trial_outcome *) outcomes = {0};
    for (size_t state = 0; state < plan->states.count; state++) {
        const struct resume_run *run = sweep_run_of(sweep, state);
        VEC_PUSH(&outcomes, run ? &run->outcome : NULL);
    }
    owed_update(&sweep->owed, outcomes.items);
    VEC_FREE(&outcomes);
    sweep->verdicts.count = sweep->judged = sweep->failing = 0;
    for (size_t state = 0; state < plan->states.count; state++) {
        struct origin simplest = plan->states.items[state].simplest;
        VEC_PUSH(&sweep->verdicts, {sweep_verdict_at(sweep, state, simplest.point), simplest});
    }
    VEC_EACH (each, &plan->origins)
        consider(sweep, each->state, each->origin);
    for (size_t state = 0; state < plan->states.count; state++) {
        sweep->judged += sweep->run_of.items[state] != NO_RUN;
        sweep->failing += sweep->verdicts.items[state].verdict != VERDICT_CLEAN;
    }
    sweep_explain_states(sweep);
}

bool sweep_is_whole(const struct resume_sweep *sweep, size_t state)
{
    VEC_EACH (place, &sweep->reference->places)
        if (sweep->plan->points.items[place->point].intact == state)
            return true;
    return state == sweep->plan->finished;
}

bool sweep_tried_whole_saves(const struct resume_sweep *sweep)
{
    VEC_EACH (place, &sweep->reference->places)
        if (!sweep_run_of(sweep, sweep->plan->points.items[place->point].intact))
            return false;
    return sweep_run_of(sweep, sweep->plan->finished);
}

static struct lens *lens_for(struct resume_sweep *sweep, const uint8_t *view)
{
    size_t size = sweep->plan->paths.count;
    VEC_EACH (lens, &sweep->lenses)
        if (memcmp(lens->view, view, size) == 0)
            return lens;
    struct lens *lens = VEC_ADD(&sweep->lenses);
    lens->view = xmemdup(view, size);
    return lens;
}

static void add_run(struct resume_sweep *sweep, const struct pooled_trial *finished)
{
    size_t state = finished->state;
    const struct trial_outcome *outcome = &finished->result->outcome;
    struct lens *lens = lens_for(sweep, finished->result->view);
    digest_map_put(&lens->runs,
                   view_digest(sweep->plan, lens->view, &sweep->plan->states.items[state]),
                   sweep->runs.count);
    sweep->run_of.items[state] = (int)sweep->runs.count;
    VEC_PUSH(&sweep->runs, {state, finished->request.id, *outcome, lens->view, !finished->isolated,
                            .forked = finished->request.start == PYTHON_FORKED,
                            .hash_seed = finished->request.order.hash_seed});
    sweep->restarts += outcome->restarts;
    update_verdicts(sweep);
}

static bool merge(struct resume_sweep *sweep, size_t state)
{
    if (sweep->subject->options->exhaustive || state == sweep->plan->finished)
        return false;
    VEC_EACH (lens, &sweep->lenses) {
        const size_t *run = digest_map_find(
            &lens->runs, view_digest(sweep->plan, lens->view, &sweep->plan->states.items[state]));
        if (run && !sweep->runs.items[*run].withdrawn) {
            sweep->run_of.items[state] = (int)*run;
            return true;
        }
    }
    return false;
}

/*
 * A watched run stops at more calls than the recorded one, and the machine may have become busier.
 * So the default limit grows with the slowest run that ended well.
 */
static int64_t resume_limit(const struct resume_sweep *sweep)
{
    int64_t limit_ns = sweep->reference->baseline->limit_ns;
    VEC_EACH (run, &sweep->runs) {
        const struct traced_end *end = &run->outcome.end;
        if (!sweep->subject->options->timeout_ns && traced_end_is_success(end))
            limit_ns = MAX(limit_ns, default_limit(end->duration_ns));
    }
    return limit_ns;
}

static size_t result_size(const struct resume_sweep *sweep)
{
    return sizeof(struct trial_result) + sweep->plan->paths.count;
}

/* The caller frees the result. */
static int judge_resume(const struct resume_sweep *sweep, size_t point, struct resume *resume,
                        struct trial_result **result, struct error *error)
{
    bool was_finished =
        sweep->plan->points.items[point].after >= sweep->reference->cleaned_up_after;
    *result = xcalloc(1, result_size(sweep));
    int status = trial_judge(sweep->reference, resume, was_finished, &(*result)->outcome, error);
    view_from_read_set(sweep->plan, &resume->reads, (*result)->view);
    return status;
}

static int run_trial(void *context, struct pool_worker *worker, struct error *error)
{
    const struct pooled_trial *trial = context;
    const struct resume_sweep *sweep = trial->sweep;
    if (trial->isolated &&
        workspace_isolate(&sweep->subject->workspace, trial->request.slot, error) < 0)
        return -1;
    struct disk_state folder;
    plan_state(sweep->plan, trial->origin, &folder);
    struct resume resume;
    struct trial_result *result = NULL;
    int status = resume_run(&resume, sweep->subject, folder, trial->request, error);
    if (status == 0)
        status = judge_resume(sweep, trial->origin.point, &resume, &result, error);
    if (status == 0)
        worker_send(worker, result, result_size(sweep));
    free(result);
    resume_free(&resume);
    return status;
}

/* A running trial may not have bound its port yet, so the kernel could offer it again. */
static int choose_port(const struct resume_sweep *sweep, struct error *error)
{
    for (;;) {
        int port = find_free_port(error);
        bool taken = false;
        for (int i = 0; i < sweep->slots; i++)
            taken |= pool_is_busy(&sweep->pool, i) && sweep->trials[i].request.port == port;
        if (!taken)
            return port;
    }
}

/* Some worker must be idle. */
static int start_trial(struct resume_sweep *sweep, size_t state, bool isolated, bool may_fork,
                       struct set_order order, struct error *error)
{
    struct resume_request request = {LAUNCH_RESUME, .limit_ns = resume_limit(sweep),
                                     .sees_reads = state == sweep->plan->finished,
                                     .id = sweep->next_id++, .order = order};
    if (may_fork && preload_is_serving(sweep->subject->preload))
        request.start = PYTHON_FORKED;
    while (pool_is_busy(&sweep->pool, request.slot))
        request.slot++;
    if ((request.port = choose_port(sweep, error)) < 0)
        return -1;
    struct pooled_trial *trial = &sweep->trials[request.slot];
    *trial = (struct pooled_trial){sweep,   state,    sweep->verdicts.items[state].origin,
                                   request, isolated, trial->result};
    return pool_start(&sweep->pool, request.slot, run_trial, trial, error);
}

/* Fails if the trial that ended could not be carried out, or on Ctrl-C. */
static int await_trial(struct resume_sweep *sweep, const struct pooled_trial **finished,
                       struct error *error)
{
    while (!interrupted()) {
        struct pool_result result;
        int status = pool_poll(&sweep->pool, &result, error);
        if (result.worker < 0)
            continue;
        struct pooled_trial *pooled = &sweep->trials[result.worker];
        *finished = pooled;
        if (!result.data)
            return status;
        free(pooled->result);
        pooled->result = xmemdup(result.data, result.size);
    }
    return fail(error, "interrupted");
}

int sweep_begin(struct resume_sweep *sweep, struct error *error)
{
    forget_runs(sweep);
    update_verdicts(sweep);
    sweep->resumes = 0;
    int status = 0;
    for (int i = 0; i < PROBE_COUNT && status == 0; i++) {
        struct probe *probe = &sweep->reference->probes[i];
        struct pooled_trial trial = {sweep, sweep->plan->points.items[probe->point].intact,
                                     .request = probe->resume.request};
        /* The second uninterrupted run is also the resume after a crash before any change. */
        bool is_resume = i != PROBE_REPEAT ||
                         (!sweep->subject->options->resume && trial.state != sweep->plan->finished);
        if (!probe->ran || !is_resume)
            continue;
        status = judge_resume(sweep, probe->point, &probe->resume, &trial.result, error);
        if (status == 0)
            add_run(sweep, &trial);
        sweep->resumes += i != PROBE_REPEAT;
        free(trial.result);
    }
    return status;
}

static bool may_start(const struct resume_sweep *sweep)
{
    const struct crashtest_options *options = sweep->subject->options;
    return (!options->max_states || sweep->resumes < (size_t)options->max_states) &&
           monotonic_ns() < sweep->deadline_ns && !(options->fail_fast && sweep->failing > 0);
}

static int collect(struct resume_sweep *sweep, struct error *error)
{
    progress_show("%zu of %zu states in %zu resumes; %zu failing", sweep->judged,
                  sweep->plan->states.count, sweep->resumes, sweep->failing);
    const struct pooled_trial *finished;
    int status = await_trial(sweep, &finished, error);
    if (status == 0)
        add_run(sweep, finished);
    return status;
}

/* Lists more states once those so far are judged. */
static bool extend(struct resume_sweep *sweep)
{
    struct plan *plan = sweep->plan;
    size_t paths = plan->paths.count;
    if (!may_start(sweep) || !plan_extend(plan, sweep->deadline_ns))
        return false;
    update_verdicts(sweep);
    /* Earlier resumes may have looked for a path that is new, so it tells states apart. */
    VEC_EACH (lens, &sweep->lenses) {
        uint8_t *view = xmalloc(plan->paths.count);
        memcpy(view, lens->view, paths);
        memset(view + paths, VIEW_ALL, plan->paths.count - paths);
        VEC_EACH (run, &sweep->runs)
            if (run->view == lens->view)
                run->view = view;
        free(lens->view);
        lens->view = view;
    }
    return true;
}

static int try_state(struct resume_sweep *sweep, size_t state, struct error *error)
{
    for (int i = 0; i < sweep->slots; i++)
        if (pool_is_busy(&sweep->pool, i) && sweep->trials[i].state == state)
            return 0;
    /* A run that ends may be one that this state would repeat. */
    while (sweep->run_of.items[state] == NO_RUN && !merge(sweep, state) &&
           sweep->explained_by.items[state] == NO_STATE) {
        if (sweep->pool.busy < (may_start(sweep) ? sweep->jobs : 1)) {
            if (!may_start(sweep))
                return 0;
            sweep->resumes++;
            return start_trial(sweep, state, sweep->jobs > 1, true, (struct set_order){0}, error);
        }
        int status = collect(sweep, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static int collect_all(struct resume_sweep *sweep, int status, struct error *error)
{
    while (status == 0 && sweep->pool.busy > 0)
        status = collect(sweep, error);
    update_verdicts(sweep);
    return status;
}

int sweep_try_whole_save(struct resume_sweep *sweep, int save, struct error *error)
{
    if (save < 1 || save > (int)sweep->reference->places.count)
        return 0;
    size_t state = sweep->plan->points.items[sweep->reference->places.items[save - 1].point].intact;
    if (sweep_run_of(sweep, state))
        return 0;
    int status = 0;
    if (!merge(sweep, state)) {
        sweep->reruns++;
        status = start_trial(sweep, state, false, true, (struct set_order){0}, error);
    }
    status = collect_all(sweep, status, error);
    return status < 0 ? status : 1;
}

int sweep_try_order(struct resume_sweep *sweep, size_t state, struct set_order order,
                    struct error *error)
{
    const struct pooled_trial *finished;
    int status = start_trial(sweep, state, false, order.is_reversed, order, error) < 0
                     ? -1
                     : await_trial(sweep, &finished, error);
    if (status < 0)
        return status;
    const struct trial_outcome *outcome = &finished->result->outcome;
    bool fails = judge(sweep, state, outcome, finished->origin.point) != VERDICT_CLEAN;
    sweep->reruns += !order.is_reversed;
    if (fails && !order.is_reversed)
        add_run(sweep, finished);
    return fails;
}

/* Whole saves come first, unless they would take all of a bound that the user set. */
int sweep_try_states(struct resume_sweep *sweep, struct error *error)
{
    const struct plan *plan = sweep->plan;
    bool is_bounded = plan->options->max_states || plan->options->budget_ns;
    int status = try_state(sweep, plan->finished, error);
    VEC_EACH (place, &sweep->reference->places)
        if (status == 0 && (sweep->only_whole_saves || !is_bounded))
            status = try_state(sweep, plan->points.items[place->point].intact, error);
    if (sweep->only_whole_saves)
        return collect_all(sweep, status, error);
    size_t next = 0;
    do {
        for (; next < plan->order.count && status == 0; next++)
            status = try_state(sweep, plan->order.items[next], error);
        status = collect_all(sweep, status, error);
    } while (status == 0 && extend(sweep));
    /* A state that was passed over as explained is open again once one of its shape has passed. */
    size_t judged = 0;
    while (status == 0 && sweep->judged > judged) {
        judged = sweep->judged;
        VEC_EACH (state, &plan->order)
            if (status == 0 && may_start(sweep) && sweep->explained_by.items[*state] == NO_STATE)
                status = try_state(sweep, *state, error);
        status = collect_all(sweep, status, error);
    }
    return status;
}

/* The runs got in each other's way, so from here on they go one at a time. */
static void withdraw(struct resume_sweep *sweep, int run)
{
    sweep->runs.items[run].withdrawn = true;
    sweep->withdrawn++;
    sweep->jobs = 1;
    VEC_EACH (each, &sweep->run_of)
        if (*each == run)
            *each = NO_RUN;
}

/* What misled once may have hidden a failure too, so no forked run counts any longer. */
static void withdraw_forked(struct resume_sweep *sweep)
{
    preload_give_up(sweep->subject->preload, "a forked resume failed as a cold one does not");
    VEC_EACH (run, &sweep->runs) {
        sweep->resumes -= run->forked && !run->withdrawn && sweep->resumes > 0;
        run->withdrawn |= run->forked;
    }
    VEC_EACH (each, &sweep->run_of)
        if (*each != NO_RUN && sweep->runs.items[*each].forked)
            *each = NO_RUN;
}

int sweep_confirm(struct resume_sweep *sweep, size_t state, struct error *error)
{
    int first = sweep->run_of.items[state];
    if (first == NO_RUN)
        return 1;
    struct resume_run *run = &sweep->runs.items[first];
    bool failed_alone = run->alone && !run->forked && run->state == state;
    if (run->state == state &&
        (run->confirmed || (failed_alone && monotonic_ns() >= sweep->deadline_ns))) {
        run->confirmed = true;
        return 0;
    }
    struct state_verdict before = sweep->verdicts.items[state];
    const struct pooled_trial *finished;
    int status =
        start_trial(sweep, state, false, false, (struct set_order){run->hash_seed}, error) < 0
            ? -1
            : await_trial(sweep, &finished, error);
    if (status < 0)
        return status;
    sweep->reruns++;
    bool repeats =
        judge(sweep, state, &finished->result->outcome, before.origin.point) == before.verdict;
    /* Nothing of ours was in its way, so a resume that fails only at times still fails. */
    if (failed_alone && !repeats) {
        run->flaky = run->confirmed = true;
        return 0;
    }
    if (!repeats && run->forked)
        withdraw_forked(sweep);
    else if (!repeats && !run->alone)
        withdraw(sweep, first);
    add_run(sweep, finished);
    sweep->runs.items[sweep->runs.count - 1].confirmed = repeats;
    return !repeats;
}
