/*
 * Crash-testing a real command. The parts, in the order in which they act:
 *
 *   subject    checks the options, and knows how to start the command and read its output
 *   baseline   records one uninterrupted run (trace/)
 *   plan       lists the distinct crash states of that record (sim/disk)
 *   sweep      resumes from each (trial), or finds that it need not (view)
 *   group      groups what failed by cause, and keeps a folder for each group
 *   report     says so as text, JSON or JUnit
 */
#pragma once
#include "sim/search/crashtest/group.h"

struct crashtest {
    struct subject subject;
    struct baseline baseline;
    struct plan plan;
    struct resume_sweep sweep; /* not opened in a dry run */
    crash_findings findings;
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

static inline bool crashtest_is_complete(const struct crashtest *test)
{
    return test->sweep.judged == test->plan.states.count && test->plan.unplanned_points == 0;
}
