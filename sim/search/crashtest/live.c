#include "sim/search/crashtest/live.h"

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/base/text.h"

struct case_slot {
    struct case_runner *runner;
    const struct fault_case *one;
    int number;
    bool isolated;
    bool forked;
    struct case_outcome outcome;
};

struct live_test {
    struct live_sweep *live;
    struct subject *subject;
    const struct resume_sweep *sweep;
    crash_findings *known;
    struct pool pool;
    struct case_slot *slots;
    VEC(struct case_slot) ended; /* and not yet counted */
    VEC(struct case_slot) failed;
    int jobs;
    size_t started;
    bool ignores_sigterm;
    struct error *error;
};

const char *live_verdict_name(const struct live_finding *finding)
{
    struct cause cause = finding->outcome.blame.cause;
    enum invariant invariant =
        cause.invariant == INVARIANT_DURABLE ? INVARIANT_NEWEST : cause.invariant;
    for (enum resume_verdict verdict = VERDICT_RESUME_FAILED; verdict <= VERDICT_HANG; verdict++)
        if (verdict_invariant(verdict) == invariant)
            return verdict_name(verdict);
    return cause_name(cause);
}

void live_close(struct live_sweep *live)
{
    VEC_EACH (finding, &live->findings) {
        VEC_FREE(&finding->other_damage);
        free(finding->folder);
        free(finding->scenario);
    }
    VEC_FREE(&live->findings);
    VEC_EACH (one, &live->cases)
        fault_case_free(one);
    VEC_FREE(&live->cases);
    case_runner_close(&live->runner);
    free(live->no_verdict);
}

static int run_in_worker(void *context, struct pool_worker *worker, struct error *error)
{
    struct case_slot *slot = context;
    if (slot->isolated && workspace_isolate(slot->runner->lent.workspace, slot->number, error) < 0)
        return -1;
    int status = case_run(slot->runner, slot->one, slot->number, NULL, &slot->outcome, error);
    if (status == 0)
        worker_send(worker, &slot->outcome, sizeof slot->outcome);
    return status;
}

static int start_case(struct live_test *test, const struct fault_case *one)
{
    int number = 0;
    while (pool_is_busy(&test->pool, number))
        number++;
    test->slots[number] = (struct case_slot){&test->live->runner, one, number, test->jobs > 1,
                                             preload_is_serving(test->subject->preload)};
    test->started++;
    return pool_start(&test->pool, number, run_in_worker, &test->slots[number], test->error);
}

/* Waits until no more than so many are running. */
static int await_cases(struct live_test *test, int most)
{
    while (test->pool.busy > most) {
        struct pool_result result;
        int status = pool_poll(&test->pool, &result, test->error);
        if (status < 0 || interrupted())
            return status ?: fail(test->error, "interrupted");
        if (result.worker >= 0 && result.data)
            memcpy(&test->slots[result.worker].outcome, result.data, sizeof(struct case_outcome));
        else if (result.worker >= 0)
            VEC_PUSH(&test->ended, test->slots[result.worker]);
    }
    return 0;
}

static bool only_stops(enum tried_fault fault)
{
    return fault == TRY_KILL || fault == TRY_DISK_FULL || fault == TRY_IO_ERROR;
}

/* Gives the count of the finding that has the same cause, or NULL. */
static size_t *count_of_same(const struct live_test *test, const struct live_finding *new)
{
    const struct case_outcome *outcome = &new->outcome;
    VEC_EACH (known, test->known)
        if (outcome->is_left_behind && known->origin.losses == 0 &&
            strcmp(verdict_name(known->verdict), live_verdict_name(new)) == 0)
            return &known->case_count;
    /* A save that is unsafe to stop may fail in another way when a write is cut short. */
    VEC_EACH (known, test->known)
        if (outcome->is_left_behind && known->origin.losses == 0 && only_stops(new->shown_by.fault))
            return &known->case_count;
    VEC_EACH (known, &test->live->findings) {
        bool same_fault = known->shown_by.fault == new->shown_by.fault ||
                          (known->outcome.is_left_behind && outcome->is_left_behind &&
                           only_stops(known->shown_by.fault) && only_stops(new->shown_by.fault));
        if (same_fault && strcmp(live_verdict_name(known), live_verdict_name(new)) == 0)
            return &known->case_count;
    }
    return NULL;
}

/* A new cause is run again, alone and cold. If that makes the difference, it is no finding. */
static int confirm(struct live_test *test, struct case_slot *slot, struct live_finding *finding)
{
    bool was_plain = !slot->isolated && !slot->forked;
    finding->confirmed = true;
    if (was_plain && monotonic_ns() >= test->sweep->deadline_ns)
        return 0;
    struct case_outcome again = {0};
    int status = await_cases(test, 0);
    slot->runner->lent.is_cold = true;
    if (status == 0)
        status = case_run(slot->runner, slot->one, 0, NULL, &again, test->error);
    slot->runner->lent.is_cold = false;
    if (status < 0)
        return status;
    finding->flaky = again.end != CASE_FAILS;
    if (!finding->flaky || !was_plain)
        finding->outcome = slot->outcome = again;
    if (finding->flaky && !was_plain) {
        test->jobs = 1;
        preload_give_up(test->subject->preload, "a forked run failed as a cold one does not");
        subject_note(test->subject, "\"%s\" failed %s, but not when it was repeated alone and cold",
                     slot->one->what, slot->forked ? "as a fork" : "beside other runs");
    }
    return 0;
}

static void note_unjudged(struct live_test *test, const struct case_slot *slot)
{
    char *text =
        xasprintf("%s: \"%s\" could not be judged: %s", tried_fault_names[slot->one->fault],
                  slot->one->what, slot->outcome.reason);
    if (test->live->tallies[slot->one->fault].unjudged++ == 0)
        subject_note(test->subject, "%s", text);
    if (slot->one->fault == TRY_WARM_START)
        test->live->no_verdict = text;
    else
        free(text);
}

/* Each damage may need a check of its own, so the finding that counts one also names it. */
static void name_damage(struct live_sweep *live, const size_t *count, const struct fault_case *one)
{
    VEC_EACH (known, &live->findings)
        if (&known->case_count == count && one->fault == TRY_DAMAGE)
            VEC_PUSH(&known->other_damage, one->what);
}

static int count_case(struct live_test *test, struct case_slot slot)
{
    struct live_finding finding = {*slot.one, slot.outcome, 1};
    if (slot.outcome.end == CASE_FAILS && !count_of_same(test, &finding)) {
        int status = confirm(test, &slot, &finding);
        if (status < 0)
            return status;
    }
    struct fault_tally *tally = &test->live->tallies[slot.one->fault];
    test->ignores_sigterm |= slot.outcome.ignores_sigterm && slot.one->kind == 0;
    tally->tried += slot.outcome.end == CASE_PASSES || slot.outcome.end == CASE_FAILS;
    tally->unfired += slot.outcome.end == CASE_UNFIRED;
    if (slot.outcome.end == CASE_UNJUDGED)
        note_unjudged(test, &slot);
    if (slot.outcome.end != CASE_FAILS)
        return 0;
    VEC_PUSH(&test->failed, slot);
    size_t *count = count_of_same(test, &finding);
    if (count) {
        ++*count;
        name_damage(test->live, count, slot.one);
    } else {
        VEC_PUSH(&test->live->findings, finding);
    }
    return 0;
}

static int collect(struct live_test *test, int most)
{
    int status = await_cases(test, most);
    for (size_t i = 0; status == 0 && i < test->ended.count; i++)
        status = count_case(test, test->ended.items[i]);
    test->ended.count = 0;
    return status;
}

static bool is_explained(const struct live_test *test, const struct fault_case *one)
{
    VEC_EACH (failed, &test->failed)
        if (failed->one->fault == one->fault && failed->one->kind == one->kind &&
            !test->subject->options->exhaustive)
            return true;
    return false;
}

static bool may_start(const struct live_test *test)
{
    const struct crashtest_options *options = test->subject->options;
    return (!options->max_states ||
            test->sweep->resumes + test->started < (size_t)options->max_states) &&
           monotonic_ns() < test->sweep->deadline_ns &&
           !(options->fail_fast && test->known->count + test->live->findings.count > 0);
}

static const char *why_not_started(const struct live_test *test)
{
    return test->subject->options->fail_fast && test->known->count + test->failed.count > 0
               ? "--fail-fast stopped the test"
               : "--max-states or --budget ran out";
}

static int try_cases(struct live_test *test)
{
    struct live_sweep *live = test->live;
    int status = 0;
    VEC_EACH (one, &live->cases) {
        progress_show("%s: case %zu of %zu; %zu failing", tried_fault_names[one->fault],
                      (size_t)(one - live->cases.items) + 1, live->cases.count, test->failed.count);
        if ((status = collect(test, test->jobs - 1)) < 0)
            return status;
        /* If no process handles it, SIGTERM is a kill. */
        if (one->fault == TRY_SIGTERM && test->ignores_sigterm)
            live->tallies[TRY_SIGTERM].cases--;
        else if (is_explained(test, one))
            live->tallies[one->fault].explained++;
        else if (!may_start(test))
            live->is_cut_short = true;
        else if ((status = start_case(test, one)) < 0)
            return status;
    }
    return collect(test, 0);
}

static void note_left_out(struct live_test *test, unsigned faults, const char *why)
{
    AUTO(buffer_free) struct buffer names = {0};
    for (int fault = 0; fault < TRIED_FAULTS; fault++)
        if (faults >> fault & 1)
            buffer_printf(&names, "%s%s", names.size ? ", " : "",
                          fault == TRY_KILL ? "a kill of one process" : tried_fault_names[fault]);
    if (faults)
        subject_note(test->subject, "%s: %s", names.data, why);
}

/* The same kill and resume without any other fault must pass, or the cases could show nothing. */
static int survey_resume(struct live_test *test, unsigned *faults)
{
    struct case_runner *runner = &test->live->runner;
    AUTO_FREE char *launches = xasprintf("[{faults: [{kill: all, after_save: %d}]}, {}]",
                                         case_middle_save(&runner->plain.run));
    const struct fault_case control = {.what = (char *)"a plain resume", .launches = launches};
    struct case_outcome outcome;
    int status = case_run(runner, &control, 0, &runner->resumed, &outcome, test->error);
    if (status < 0 || outcome.end == CASE_PASSES)
        return status;
    AUTO_FREE char *why =
        xasprintf("not tried, since a plain kill of the running job %s: %s",
                  outcome.end == CASE_FAILS ? "goes wrong" : "cannot be judged",
                  outcome.end == CASE_FAILS ? outcome.blame.summary : outcome.reason);
    note_left_out(test, *faults & ~(1U << TRY_WARM_START), why);
    *faults &= 1U << TRY_WARM_START;
    test->live->is_cut_short = true;
    return 0;
}

static int survey_crossing(struct live_test *test, struct case_sources *sources)
{
    struct case_runner *runner = &test->live->runner;
    const struct fault_case crossing = {TRY_CROSS_DEVICE, .what = (char *)"TMPDIR is elsewhere",
                                        .launches = (char *)"[{faults: [{cross_device: all}]}]"};
    struct case_outcome outcome;
    int status = case_run(runner, &crossing, 0, &runner->crossing, &outcome, test->error);
    if (status < 0 || outcome.end == CASE_UNFIRED)
        return status;
    sources->crossing = &runner->crossing.run;
    if (runner->crossing.run.launches.items[0].outcome == OUTCOME_FAILED)
        subject_note(test->subject, "cross_device: with TMPDIR on another file system, as on a "
                                    "cluster, the job stops with an error");
    return 0;
}

static int plan_cases(struct live_test *test, unsigned faults)
{
    struct live_sweep *live = test->live;
    struct case_runner *runner = &live->runner;
    const struct crashtest_options *options = test->subject->options;
    struct case_sources sources = {options, &runner->plain.run, &runner->resumed.run};
    progress_show("listing the job's file operations");
    int status = case_runner_prepare(runner, test->error);
    if (status == 0 && faults & ~(1U << TRY_WARM_START))
        status = survey_resume(test, &faults);
    if (status == 0 && faults >> TRY_CROSS_DEVICE & 1)
        status = survey_crossing(test, &sources);
    for (int fault = 0; status == 0 && fault < TRIED_FAULTS; fault++) {
        fault_cases chosen = {0};
        if (faults >> fault & 1)
            cases_choose(&sources, fault, &chosen);
        VEC_EACH (one, &chosen) {
            if (options->quick && !one->is_quick) {
                fault_case_free(one);
                continue;
            }
            VEC_PUSH(&live->cases, *one);
            live->tallies[fault].cases++;
        }
        VEC_FREE(&chosen);
    }
    return status;
}

/* Where the command's own process does the writing, to kill that one is to kill the job. */
static unsigned faults_to_try(struct live_test *test)
{
    const struct crashtest_options *options = test->subject->options;
    const struct recording *recording = &test->sweep->reference->baseline->recording;
    unsigned faults = options->faults, warm = options->warm ? 1U << TRY_WARM_START : 0;
    if (options->quick || !recording->child_writes)
        faults &= ~(1U << TRY_KILL);
    if (!recording->moves_in)
        faults &= ~(1U << TRY_CROSS_DEVICE);
    else
        note_left_out(test, faults & (1U << TRY_DISK_FULL | 1U << TRY_IO_ERROR),
                      "a file that is written outside {dir} meets this only as it is copied in, "
                      "under --faults cross_device");
    VEC_EACH (known, test->known)
        if (known->is_whole && faults) {
            note_left_out(test, faults,
                          "not tried while even a resume from a whole save goes wrong");
            faults = 0;
        }
    if (may_start(test))
        return faults | warm;
    test->live->is_cut_short = faults | warm;
    note_left_out(test, faults | warm, why_not_started(test));
    return 0;
}

static const char *why_stopped(const struct live_test *test, int status)
{
    if (interrupted())
        return "the test was interrupted";
    return status < 0 ? test->error->text : why_not_started(test);
}

static void note_tallies(struct live_test *test, const char *why)
{
    for (int fault = 0; fault < TRIED_FAULTS; fault++) {
        const struct fault_tally *tally = &test->live->tallies[fault];
        size_t left =
            tally->cases - tally->tried - tally->explained - tally->unfired - tally->unjudged;
        if (tally->unfired > 0)
            subject_note(test->subject, "%s: in %zu of %zu cases it never fired, or had no effect",
                         tried_fault_names[fault], tally->unfired, tally->cases);
        if (left > 0)
            subject_note(test->subject, "%s: %zu of %zu cases were not tried: %s",
                         tried_fault_names[fault], left, tally->cases, why);
        test->live->is_cut_short |=
            left > 0 || tally->unjudged > 0 || (tally->cases > 0 && tally->tried == 0);
    }
}

int live_try_faults(struct live_sweep *live, struct subject *subject,
                    const struct resume_sweep *sweep, crash_findings *known, struct error *error)
{
    struct live_test test = {live, subject, sweep, known, .jobs = sweep->jobs, .error = error};
    unsigned faults = faults_to_try(&test);
    if (!faults)
        return 0;
    live->runner.kills_are_judged = sweep->judged + sweep->explained == sweep->plan->states.count &&
                                    sweep->plan->unplanned_points == 0;
    pool_open(&test.pool, test.jobs);
    test.slots = xcalloc(test.jobs, sizeof *test.slots);
    int status = plan_cases(&test, faults);
    if (status == 0)
        status = try_cases(&test);
    pool_close(&test.pool);
    live->is_cut_short |= status < 0;
    AUTO_FREE char *why = printable(why_stopped(&test, status));
    if (status < 0 && live->cases.count == 0)
        note_left_out(&test, faults, why);
    note_tallies(&test, why);
    free(test.slots);
    VEC_FREE(&test.ended);
    VEC_FREE(&test.failed);
    return status;
}
