#include "sim/search/crashtest/crashtest.h"

#include <err.h>
#include <signal.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"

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

static int find_and_confirm(struct crashtest *test, struct error *error)
{
    for (bool changed = true; changed;) {
        int status = sweep_try_states(&test->sweep, error);
        if (status < 0)
            return status;
        findings_group(&test->sweep, &test->findings);
        changed = false;
        for (size_t i = 0; i < test->findings.count; i++) {
            progress_show("confirming finding %zu of %zu", i + 1, test->findings.count);
            if ((status = sweep_confirm(&test->sweep, test->findings.items[i].state, error)) < 0)
                return status;
            changed |= status > 0;
        }
    }
    return 0;
}

static void note_plan(struct subject *subject, const struct plan *plan)
{
    if (plan->unplanned_points > 0)
        subject_note(subject, "the states of %zu of %zu crash points were not listed: %s",
                     plan->unplanned_points, plan->point_count,
                     interrupted()                  ? "the test was interrupted"
                     : subject->options->dry_run    ? "a test lists them as it goes"
                     : subject->options->max_states ? "--max-states or --budget ran out"
                                                    : "--budget ran out");
    if (plan->skipped_points > 0)
        subject_note(subject,
                     "%zu crash points in the middle of long runs of writes to one file were left "
                     "out; --exhaustive takes them",
                     plan->skipped_points);
    if (plan->bounded_points > 0)
        subject_note(subject,
                     "at %zu of %zu crash points, losses combine in over %zu ways; there, each "
                     "single loss, all of them, all but each one and a sample of the rest were "
                     "taken. --ignore for logs lessens this",
                     plan->bounded_points, plan->points.count, plan->limit);
}

/* With --saved in epochs and --resumed in steps, every resume would seem recent enough. */
static void note_unlike_steps(struct subject *subject, const struct resume_sweep *sweep)
{
    const struct plan *plan = sweep->plan;
    double last_saved = plan->points.items[plan->points.count - 1].acknowledged, highest = 0;
    VEC_EACH (run, &sweep->runs)
        if (run->outcome.resumed_from > highest)
            highest = run->outcome.resumed_from;
    if (subject->options->saved_regex && highest > last_saved)
        subject_note(subject,
                     "lost_work: a resume began at step %.15g, but the last that --saved matched "
                     "is %.15g. Unless the last save is just not announced, the two patterns count "
                     "differently, and a resume that falls back too far would pass",
                     highest, last_saved);
}

static void note_sweep(struct subject *subject, const struct resume_sweep *sweep)
{
    size_t untried = sweep->plan->states.count - sweep->judged;
    if (untried > 0)
        subject_note(
            subject, "%zu of %zu states were not tried: %s", untried, sweep->plan->states.count,
            interrupted() ? "the test was interrupted" : "--max-states or --budget ran out");
    if (sweep->unsteady)
        subject_note(subject, "diverged: two uninterrupted runs differ; the second gave %s",
                     sweep->unsteady);
    if (sweep->withdrawn > 0)
        subject_note(subject, "some resumes failed beside others but not alone, and were repeated "
                              "one at a time; do they share a port (see {port}), a file or a GPU?");
    note_unlike_steps(subject, sweep);
    const char *ignored = NULL, *leftover = NULL;
    VEC_EACH (run, &sweep->runs) {
        ignored = *run->outcome.read_ignored ? run->outcome.read_ignored : ignored;
        leftover = *run->outcome.read_leftover ? run->outcome.read_leftover : leftover;
    }
    if (ignored)
        subject_note(subject, "a resume reads %s, but --ignore kept it from damage", ignored);
    if (leftover)
        subject_note(subject,
                     "a resume reads %s, which an earlier run wrote outside {dir}, where no crash "
                     "is modelled. Unless it is a mere cache, move it into {dir}",
                     leftover);
}

static int resume_from_states(struct crashtest *test, int64_t deadline_ns, struct error *error)
{
    struct resume_sweep *sweep = &test->sweep;
    sweep_open(sweep, &test->subject, &test->baseline, &test->plan, test->jobs, deadline_ns);
    int status = test->baseline.result ? sweep_repeat_baseline(sweep, error) : 0;
    if (status == 0)
        status = find_and_confirm(test, error);
    pool_close(&sweep->pool);
    if (interrupted()) {
        findings_group(sweep, &test->findings);
        status = 0;
    }
    note_plan(&test->subject, &test->plan);
    note_sweep(&test->subject, sweep);
    /* A finding that cannot be kept must still be told. */
    VEC_EACH (finding, &test->findings)
        if (status == 0 && finding_keep(sweep, finding, test->subject.options->out, error) < 0) {
            warnx("cannot keep a finding: %s", error->text);
            free(finding->folder);
            finding->folder = NULL;
        }
    return status;
}

static void count_states(struct crashtest *test, int64_t deadline_ns)
{
    while (test->plan.batches_listed < DRY_RUN_BATCHES && plan_extend(&test->plan, deadline_ns))
        continue;
    note_plan(&test->subject, &test->plan);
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
    findings_free(&test->findings);
    sweep_close(&test->sweep);
    plan_free(&test->plan);
    baseline_free(&test->baseline);
    return subject_close(&test->subject, error);
}
