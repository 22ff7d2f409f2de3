#include "sim/search/crashtest/crashtest.h"

#include <err.h>
#include <signal.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/crashtest/control.h"
#include "sim/search/crashtest/regression.h"
#include "sim/search/crashtest/unchecked.h"

enum { DRY_RUN_BATCHES = 40 }; /* a few seconds' worth */

static int choose_jobs(struct subject *subject)
{
    int jobs = (int)subject->options->jobs;
    const char *obstacle = NULL;
    if (jobs > 1 && subject_shares_result(subject))
        obstacle = "all of them write the same --result file";
    else if (jobs > 1 && !workspace_can_isolate(&subject->workspace))
        obstacle = "mount namespaces are refused here, and each needs the same path";
    if (obstacle)
        warnx("resumes run one at a time: %s", obstacle);
    return obstacle ? 1 : jobs;
}

static int begin_sweep(struct crashtest *test, struct error *error)
{
    int status = sweep_begin(&test->sweep, error);
    return status < 0 ? status : set_orders_try(&test->sweep, &test->order, error);
}

static bool has_weak_finding(const struct crashtest *test)
{
    VEC_EACH (finding, &test->findings)
        if (finding->verdict == VERDICT_DIVERGED &&
            sweep_run_of(&test->sweep, finding->state)->outcome.is_weak)
            return true;
    return false;
}

/*
 * Two runs within one tick of a coarse clock agree by luck. If such a clock made a resume differ,
 * it has ticked since, and so one more uninterrupted run differs too. Gives 1 if it does.
 */
static int doubt_weak_findings(struct crashtest *test, bool *doubted, struct error *error)
{
    if (*doubted || !has_weak_finding(test))
        return 0;
    *doubted = true;
    int status = crash_reference_repeat(&test->reference, test->sweep.next_id++,
                                        test->order.failing_seed, error);
    if (status <= 0)
        return status;
    status = begin_sweep(test, error);
    return status < 0 ? status : 1;
}

/* No moment of a crash is blamed before the save that was whole by then has been tried. */
static int try_saves_before_findings(struct crashtest *test, struct error *error)
{
    int tried = 0;
    VEC_EACH (finding, &test->findings) {
        size_t after = test->plan.points.items[finding->origin.point].after;
        int status =
            sweep_try_whole_save(&test->sweep, saves_whole_after(&test->reference, after), error);
        if (status < 0)
            return status;
        tried |= status;
    }
    return tried;
}

static int find_and_confirm(struct crashtest *test, struct error *error)
{
    bool doubted = false;
    for (bool changed = true; changed;) {
        int status = sweep_try_states(&test->sweep, error);
        if (status < 0)
            return status;
        findings_group(&test->sweep, &test->findings);
        if ((status = try_saves_before_findings(test, error)) == 0)
            status = doubt_weak_findings(test, &doubted, error);
        if (status < 0)
            return status;
        changed = status > 0;
        for (size_t i = 0; status == 0 && i < test->findings.count; i++) {
            progress_show("confirming finding %zu of %zu", i + 1, test->findings.count);
            int moved = sweep_confirm(&test->sweep, test->findings.items[i].state, error);
            if (moved < 0)
                return moved;
            changed |= moved > 0;
        }
    }
    return 0;
}

static void keep_crash_finding(struct crashtest *test, struct crash_finding *finding)
{
    struct error error;
    if (finding_keep(&test->sweep, finding, test->subject.options->out, &error) < 0) {
        warnx("cannot keep a finding: %s", error.text);
        free(finding->folder);
        finding->folder = NULL;
    } else if (regression_keep_crash(&test->live.runner, &test->sweep, finding, &error) < 0) {
        warnx("cannot write a finding's scenario: %s", error.text);
    }
}

/* A finding that cannot be kept must still be told. */
static void keep_findings(struct crashtest *test)
{
    size_t without = 0;
    VEC_EACH (finding, &test->findings) {
        progress_show("writing the scenario of finding %zu",
                      (size_t)(finding - test->findings.items) + 1);
        keep_crash_finding(test, finding);
        without += finding->folder && !finding->scenario;
    }
    VEC_EACH (finding, &test->live.findings) {
        struct error error;
        if (regression_keep_live(&test->live.runner, finding, &error) < 0)
            warnx("cannot keep a finding: %s", error.text);
        without += finding->folder && !finding->scenario;
    }
    if (without > 0)
        subject_note(&test->subject, "%zu of the findings came with no scenario: %s", without,
                     interrupted() || monotonic_ns() >= test->sweep.deadline_ns
                         ? "no time was left to try one"
                         : "none that was tried fails");
}

static int resume_from_states(struct crashtest *test, int64_t deadline_ns, struct error *error)
{
    struct resume_sweep *sweep = &test->sweep;
    int status = crash_reference_learn(&test->reference, &test->subject, &test->baseline,
                                       &test->plan, deadline_ns, error);
    if (status < 0)
        return status;
    sweep_open(sweep, &test->reference, test->jobs, deadline_ns);
    if (monotonic_ns() < deadline_ns)
        status = control_forking(&test->reference, sweep->next_id++, error);
    if (status < 0)
        return status;
    if ((status = begin_sweep(test, error)) == 0)
        status = find_and_confirm(test, error);
    pool_close(&sweep->pool);
    if (interrupted()) {
        findings_group(sweep, &test->findings);
        status = 0;
    }
    if (status < 0)
        return status;
    set_orders_explain(sweep, &test->order, &test->findings);
    if (test->order.is_unsettled)
        subject_note(&test->subject, NO_HASH_SEED_FOUND);
    note_unchecked(test);
    case_runner_open(&test->live.runner, &test->reference);
    if (!test->no_verdict)
        status = live_try_faults(&test->live, &test->subject, sweep, &test->findings, error);
    if (status < 0 && !interrupted() && crashtest_finding_count(test) == 0)
        return status;
    if (status < 0 && !interrupted())
        warnx("cannot try the other faults: %s", error->text);
    if (test->live.no_verdict && crashtest_finding_count(test) == 0)
        test->no_verdict = xstrdup(test->live.no_verdict);
    keep_findings(test);
    note_faults_left_out(&test->subject);
    return 0;
}

static void count_states(struct crashtest *test, int64_t deadline_ns)
{
    while (test->plan.batches_listed < DRY_RUN_BATCHES && plan_extend(&test->plan, deadline_ns))
        continue;
    note_plan(&test->subject, &test->plan);
    note_faults_left_out(&test->subject);
}

int crashtest_run(struct crashtest *test, const struct crashtest_options *options,
                  struct error *error)
{
    *test = (struct crashtest){0};
    int64_t began_ns = monotonic_ns();
    int64_t deadline_ns = options->budget_ns ? began_ns + options->budget_ns : NEVER;
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, exit statuses would vanish */
    int status = subject_open(&test->subject, options, error);
    if (status < 0)
        return status;
    test->jobs = choose_jobs(&test->subject);
    progress_show("recording the command");
    status = baseline_record(&test->baseline, &test->subject, error);
    if (status == 0)
        status = plan_build(&test->plan, options, &test->baseline.recording,
                            test->baseline.acknowledged, planning_budget_until(deadline_ns), error);
    if (status == 0 && options->dry_run)
        count_states(test, deadline_ns);
    else if (status == 0)
        status = resume_from_states(test, deadline_ns, error);
    progress_clear();
    test->duration_ns = monotonic_ns() - began_ns;
    return status;
}

int crashtest_close(struct crashtest *test, struct error *error)
{
    live_close(&test->live);
    findings_free(&test->findings);
    sweep_close(&test->sweep);
    crash_reference_free(&test->reference);
    free(test->no_verdict);
    plan_free(&test->plan);
    baseline_free(&test->baseline);
    return subject_close(&test->subject, error);
}
