/*
 * Crash-testing a real command. The parts, in the order in which they act:
 *
 *   subject    checks the options, and knows how to start the command and read its output
 *   baseline   records one uninterrupted run
 *   plan       lists the distinct crash states of that record (sim/disk)
 *   reference  learns what the saves are, and what in them can be compared (sim/check/saves)
 *   control    checks that forks of a Python that has done its imports repeat the cold runs
 *   sweep      runs the command on each state (resume), or finds that it need not (view)
 *   set_orders tries a whole save with Python's sets in other orders
 *   trial      judges one resume by its saves; owed says how far it may fall back
 *   group      groups what failed by cause, and keeps a folder for each group
 *   live       tries the other faults on the running job, as scenarios (cases, case_run)
 *   regression writes each finding as a scenario
 *   unchecked  lists what was left out, and says when that leaves no verdict
 */
#pragma once
#include "sim/search/crashtest/live.h"
#include "sim/search/crashtest/set_orders.h"

struct crashtest {
    struct subject subject;
    struct baseline baseline;
    struct plan plan;
    struct crash_reference reference;
    struct resume_sweep sweep; /* not opened in a dry run */
    struct order_test order;
    crash_findings findings;
    struct live_sweep live;
    char *no_verdict; /* why having no finding is no pass, with the cure; or NULL */
    bool is_deterministic;
    int jobs;
    int64_t duration_ns;
};

/*
 * Gives 0, -1 or STATUS_REFUSED. Ctrl-C during the resumes gives 0, with what was found until then.
 * Close the test whether or not this succeeds.
 */
int crashtest_run(struct crashtest *test, const struct crashtest_options *options,
                  struct error *error);
int crashtest_close(struct crashtest *test, struct error *error);

static inline size_t crashtest_finding_count(const struct crashtest *test)
{
    return test->findings.count + test->live.findings.count;
}

static inline bool crashtest_knows_all_states(const struct crashtest *test)
{
    return test->sweep.judged + test->sweep.explained == test->plan.states.count &&
           test->plan.unplanned_points == 0;
}

/* Whether it tried all that it was asked to. */
static inline bool crashtest_is_done(const struct crashtest *test)
{
    const struct resume_sweep *sweep = &test->sweep;
    if (test->live.is_cut_short)
        return false;
    if (sweep->only_whole_saves && !sweep->owed.misfit)
        return sweep_tried_whole_saves(sweep);
    return crashtest_knows_all_states(test);
}

/* The same, but what --quick leaves out counts as missing. */
static inline bool crashtest_is_complete(const struct crashtest *test)
{
    return crashtest_is_done(test) &&
           (!test->subject.options->quick || crashtest_knows_all_states(test));
}
