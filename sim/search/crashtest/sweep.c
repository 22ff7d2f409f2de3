#include "sim/search/crashtest/sweep.h"

#include <errno.h>
#include <stdio.h>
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
    struct trial trial;
    struct trial_result *result;
};

const char *verdict_name(enum resume_verdict verdict)
{
    static const char *const names[] = {"clean", "resume_failed", "diverged", "lost_work", "hang"};
    return names[verdict];
}

void sweep_open(struct resume_sweep *sweep, const struct subject *subject,
                const struct baseline *baseline, struct plan *plan, int jobs, int64_t deadline_ns)
{
    *sweep =
        (struct resume_sweep){subject, baseline, plan, .jobs = jobs, .deadline_ns = deadline_ns};
    sweep->run_of = xcalloc(plan->states.count, sizeof *sweep->run_of);
    for (size_t state = 0; state < plan->states.count; state++)
        sweep->run_of[state] = NO_RUN;
    pool_open(&sweep->pool, jobs);
    sweep->trials = xcalloc(jobs, sizeof *sweep->trials);
    sweep->slots = jobs;
}

void sweep_close(struct resume_sweep *sweep)
{
    pool_close(&sweep->pool);
    for (int i = 0; i < sweep->slots; i++)
        free(sweep->trials[i].result);
    free(sweep->trials);
    VEC_EACH (lens, &sweep->lenses) {
        free(lens->view);
        digest_map_free(&lens->runs);
    }
    VEC_FREE(&sweep->lenses);
    VEC_FREE(&sweep->runs);
    free(sweep->run_of);
    free(sweep->unsteady);
}

static bool loses_work(const struct resume_sweep *sweep, size_t state,
                       const struct trial_outcome *outcome, double acknowledged)
{
    const struct crashtest_options *options = sweep->subject->options;
    bool finished = state == sweep->plan->finished;
    if (finished && !outcome->read_data)
        return true;
    if (!options->resumed_regex)
        return acknowledged > 0 && !outcome->opened_data;
    return outcome->resumed_from < acknowledged ||
           (finished && !options->saved_regex && outcome->resumed_from == 0);
}

static enum resume_verdict judge(const struct resume_sweep *sweep, size_t state,
                                 const struct trial_outcome *outcome, size_t point)
{
    if (outcome->end.timed_out)
        return VERDICT_HANG;
    if (!traced_end_is_success(&outcome->end))
        return VERDICT_RESUME_FAILED;
    if (loses_work(sweep, state, outcome, sweep->plan->points.items[point].acknowledged))
        return VERDICT_LOST_WORK;
    return *outcome->difference && !sweep->unsteady ? VERDICT_DIVERGED : VERDICT_CLEAN;
}

const struct resume_run *sweep_run_of(const struct resume_sweep *sweep, size_t state)
{
    return sweep->run_of[state] == NO_RUN ? NULL : &sweep->runs.items[sweep->run_of[state]];
}

enum resume_verdict sweep_verdict_at(const struct resume_sweep *sweep, size_t state, size_t point)
{
    const struct resume_run *run = sweep_run_of(sweep, state);
    return run ? judge(sweep, state, &run->outcome, point) : VERDICT_CLEAN;
}

enum resume_verdict sweep_verdict(const struct resume_sweep *sweep, size_t state,
                                  struct origin *origin)
{
    const struct crash_state *planned = &sweep->plan->states.items[state];
    enum resume_verdict worst = sweep_verdict_at(sweep, state, planned->costliest.point);
    bool simplest_shows_it = sweep_verdict_at(sweep, state, planned->simplest.point) == worst;
    *origin = simplest_shows_it ? planned->simplest : planned->costliest;
    return worst;
}

static bool fails(const struct resume_sweep *sweep, size_t state)
{
    struct origin unused;
    return sweep_verdict(sweep, state, &unused) != VERDICT_CLEAN;
}

static void assign(struct resume_sweep *sweep, size_t state, int run)
{
    sweep->judged -= sweep->run_of[state] != NO_RUN;
    sweep->failing -= fails(sweep, state);
    sweep->run_of[state] = run;
    sweep->judged += run != NO_RUN;
    sweep->failing += fails(sweep, state);
}

char *sweep_output_path(const struct resume_sweep *sweep, const struct resume_run *run, int stream)
{
    return xasprintf("%s/run-%td.%d", sweep->subject->workspace.scratch, run - sweep->runs.items,
                     stream);
}

static int keep_output(const struct resume_sweep *sweep, const struct resume_run *run, int slot,
                       struct error *error)
{
    int status = 0;
    for (int stream = 0; stream < STREAM_COUNT && status == 0; stream++) {
        char *from = workspace_slot_path(&sweep->subject->workspace, slot, stream_name(stream));
        char *to = sweep_output_path(sweep, run, stream);
        if (rename(from, to) < 0)
            status = fail(error, "cannot keep %s: %s", from, strerror(errno));
        free(from);
        free(to);
    }
    return status;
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

static int add_run(struct resume_sweep *sweep, const struct pooled_trial *finished,
                   struct error *error)
{
    size_t state = finished->trial.state;
    struct lens *lens = lens_for(sweep, finished->result->view);
    digest_map_put(&lens->runs,
                   view_digest(sweep->plan, lens->view, &sweep->plan->states.items[state]),
                   sweep->runs.count);
    struct resume_run *run = VEC_ADD(&sweep->runs);
    *run = (struct resume_run){state, finished->result->outcome, lens->view,
                               !finished->trial.isolated};
    assign(sweep, state, (int)sweep->runs.count - 1);
    return fails(sweep, state) ? keep_output(sweep, run, finished->trial.slot, error) : 0;
}

static bool merge(struct resume_sweep *sweep, size_t state)
{
    if (sweep->subject->options->exhaustive || state == sweep->plan->finished)
        return false;
    VEC_EACH (lens, &sweep->lenses) {
        const size_t *run = digest_map_find(
            &lens->runs, view_digest(sweep->plan, lens->view, &sweep->plan->states.items[state]));
        if (run && !sweep->runs.items[*run].withdrawn) {
            assign(sweep, state, (int)*run);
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
    int64_t limit_ns = sweep->baseline->limit_ns;
    VEC_EACH (run, &sweep->runs) {
        const struct traced_end *end = &run->outcome.end;
        if (!sweep->subject->options->timeout_ns && traced_end_is_success(end))
            limit_ns = MAX(limit_ns, default_limit(end->duration_ns));
    }
    return limit_ns;
}

static struct trial trial_of(const struct resume_sweep *sweep, size_t state, bool isolated)
{
    struct origin origin;
    sweep_verdict(sweep, state, &origin);
    return (struct trial){.subject = sweep->subject,
                          .baseline = sweep->baseline,
                          .plan = sweep->plan,
                          .state = state,
                          .origin = origin,
                          .kind = LAUNCH_RESUME,
                          .limit_ns = resume_limit(sweep),
                          .isolated = isolated};
}

static int run_trial(void *context, struct pool_worker *worker, struct error *error)
{
    const struct trial *trial = context;
    size_t size = sizeof(struct trial_result) + trial->plan->paths.count;
    struct trial_result *result = xcalloc(1, size);
    int status = trial_run(trial, &result->outcome, result->view, error);
    worker_send(worker, result, size);
    free(result);
    return status;
}

/* A running trial may not have bound its port yet, so the kernel could offer it again. */
static int choose_port(const struct resume_sweep *sweep, struct error *error)
{
    for (;;) {
        int port = find_free_port(error);
        bool taken = false;
        for (int i = 0; i < sweep->slots; i++)
            taken |= pool_is_busy(&sweep->pool, i) && sweep->trials[i].trial.port == port;
        if (!taken)
            return port;
    }
}

/* Some worker must be idle. */
static int start_trial(struct resume_sweep *sweep, struct trial trial, struct error *error)
{
    for (trial.slot = 0; pool_is_busy(&sweep->pool, trial.slot);)
        trial.slot++;
    if ((trial.port = choose_port(sweep, error)) < 0)
        return -1;
    sweep->trials[trial.slot].trial = trial;
    return pool_start(&sweep->pool, trial.slot, run_trial, &trial, error);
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

static int run_alone(struct resume_sweep *sweep, struct trial trial,
                     const struct pooled_trial **finished, struct error *error)
{
    return start_trial(sweep, trial, error) < 0 ? -1 : await_trial(sweep, finished, error);
}

int sweep_repeat_baseline(struct resume_sweep *sweep, struct error *error)
{
    progress_show("running the command a second time");
    struct trial trial = trial_of(sweep, sweep->plan->points.items[0].intact, false);
    trial.origin = (struct origin){0};
    trial.kind = LAUNCH_COMMAND;
    /* The user's limit is for a resume, which may have far less to do. */
    if (sweep->subject->options->timeout_ns)
        trial.limit_ns += 5 * sweep->baseline->recording.end.duration_ns;
    const struct pooled_trial *finished;
    int status = run_alone(sweep, trial, &finished, error);
    if (status < 0)
        return status;
    const struct trial_outcome *outcome = &finished->result->outcome;
    if (!traced_end_is_success(&outcome->end))
        return refuse_failed_run("a second run of the command", &outcome->end, outcome->stderr_tail,
                                 error);
    if (*outcome->difference)
        sweep->unsteady = xstrdup(outcome->difference);
    /* It is also the resume after a crash that came before any change. */
    bool is_resume = !sweep->subject->options->resume && trial.state != sweep->plan->finished;
    return is_resume ? add_run(sweep, finished, error) : 0;
}

/* The finished folder is always tried, since no other state shows that nothing is ever read. */
static bool may_start(const struct resume_sweep *sweep)
{
    int64_t most = sweep->subject->options->max_states;
    return sweep->resumes == 0 ||
           ((!most || sweep->resumes < (size_t)most) && monotonic_ns() < sweep->deadline_ns);
}

static int collect(struct resume_sweep *sweep, struct error *error)
{
    progress_show("%zu of %zu states in %zu resumes; %zu failing", sweep->judged,
                  sweep->plan->states.count, sweep->resumes, sweep->failing);
    const struct pooled_trial *finished;
    int status = await_trial(sweep, &finished, error);
    return status < 0 ? status : add_run(sweep, finished, error);
}

/* Lists more states once those so far are judged. */
static bool extend(struct resume_sweep *sweep)
{
    struct plan *plan = sweep->plan;
    size_t states = plan->states.count, paths = plan->paths.count;
    if (!may_start(sweep) || !plan_extend(plan, sweep->deadline_ns))
        return false;
    sweep->run_of = xrealloc(sweep->run_of, plan->states.count, sizeof *sweep->run_of);
    sweep->failing = 0;
    for (size_t state = 0; state < plan->states.count; state++) {
        if (state >= states)
            sweep->run_of[state] = NO_RUN;
        sweep->failing += fails(sweep, state);
    }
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

static int try_states_from(struct resume_sweep *sweep, size_t first, struct error *error)
{
    int status = 0;
    for (size_t i = first; i < sweep->plan->order.count; i++) {
        const size_t *state = &sweep->plan->order.items[i];
        if (sweep->run_of[*state] != NO_RUN || merge(sweep, *state))
            continue;
        /* A run that ends may be one that this state would repeat. */
        bool merged = false;
        while (status == 0 && !merged && sweep->pool.busy >= (may_start(sweep) ? sweep->jobs : 1)) {
            status = collect(sweep, error);
            merged = merge(sweep, *state);
        }
        if (status == 0 && !merged && may_start(sweep)) {
            status = start_trial(sweep, trial_of(sweep, *state, sweep->jobs > 1), error);
            sweep->resumes++;
        }
        if (status < 0)
            return status;
    }
    while (status == 0 && sweep->pool.busy > 0)
        status = collect(sweep, error);
    return status;
}

int sweep_try_states(struct resume_sweep *sweep, struct error *error)
{
    int status = try_states_from(sweep, 0, error);
    for (size_t tried; status == 0 && (tried = sweep->plan->order.count, extend(sweep));)
        status = try_states_from(sweep, tried, error);
    return status;
}

/* The runs got in each other's way, so from here on they go one at a time. */
static void withdraw(struct resume_sweep *sweep, int run)
{
    sweep->runs.items[run].withdrawn = true;
    sweep->withdrawn++;
    sweep->jobs = 1;
    for (size_t state = 0; state < sweep->plan->states.count; state++)
        if (sweep->run_of[state] == run)
            assign(sweep, state, NO_RUN);
}

int sweep_confirm(struct resume_sweep *sweep, size_t state, struct error *error)
{
    int first = sweep->run_of[state];
    if (first == NO_RUN)
        return 1;
    struct resume_run *run = &sweep->runs.items[first];
    bool failed_alone = run->alone && run->state == state;
    if (run->state == state &&
        (run->confirmed || (run->alone && monotonic_ns() >= sweep->deadline_ns))) {
        run->confirmed = true;
        return 0;
    }
    struct origin origin;
    enum resume_verdict verdict = sweep_verdict(sweep, state, &origin);
    const struct pooled_trial *finished;
    int status = run_alone(sweep, trial_of(sweep, state, false), &finished, error);
    if (status < 0)
        return status;
    sweep->reruns++;
    bool repeats = judge(sweep, state, &finished->result->outcome, origin.point) == verdict;
    /* Nothing of ours was in its way, so a resume that fails only at times still fails. */
    if (failed_alone && !repeats) {
        run->flaky = run->confirmed = true;
        return 0;
    }
    if (!repeats && !run->alone)
        withdraw(sweep, first);
    if (add_run(sweep, finished, error) < 0)
        return -1;
    sweep->runs.items[sweep->runs.count - 1].confirmed = repeats;
    return !repeats;
}
