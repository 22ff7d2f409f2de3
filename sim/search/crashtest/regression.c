#include "sim/search/crashtest/regression.h"

#include <sys/param.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/interrupt.h"
#include "sim/search/crashtest/rank_holds.h"

enum { OTHER_STATES = 2, RUNS_OF_RANKS = 3 };

static int write_scenario(const struct case_runner *runner, const struct fault_case *one,
                          const char *folder, char **path, struct error *error)
{
    const struct crash_reference *reference = runner->reference;
    /* Where only the last line stands for the weights, no fix could pass without it. */
    struct fault_case kept = *one;
    kept.names_last_line |= !save_reference_has_weights(&reference->saves) &&
                            crash_reference_uses_result(reference) && !one->is_relative;
    AUTO_FREE char *text =
        fault_case_scenario(&kept, reference->subject, reference->baseline, true, error);
    AUTO_FREE char *file = path_join(folder, "scenario.yaml");
    if (!text || fs_write_new(file, text, strlen(text), error) < 0)
        return -1;
    *path = xstrdup(file);
    return 0;
}

int regression_keep_live(const struct case_runner *runner, struct live_finding *finding,
                         struct error *error)
{
    const char *out = runner->reference->subject->options->out;
    if (!(finding->folder = finding_make_folder(out, live_verdict_name(finding), error)))
        return -1;
    struct fault_case kept = finding->shown_by;
    kept.names_last_line = finding->outcome.is_by_line;
    return write_scenario(runner, &kept, finding->folder, &finding->scenario, error);
}

struct regression_candidates {
    const struct resume_sweep *sweep;
    const struct crash_finding *finding;
    bool is_by_result;
    fault_cases cases;
    const char *holds; /* for the candidates that are added now; see rank_holds.h */
};

/* Takes over the moment. State 0 loses nothing. A NULL moment lets the job run to its end. */
static void add_candidate(struct regression_candidates *found, char *moment, size_t state,
                          const char *expect)
{
    const struct plan *states = found->sweep->plan;
    AUTO_FREE char *crash =
        state == 0 ? xstrdup("kill: all")
                   : xasprintf("power_loss: %s, state: %zu, combinations: %zu",
                               disk_model_name(states->options->model), state, states->limit);
    AUTO_FREE char *first =
        moment ? xasprintf("faults: [%s{%s, %s}]", found->holds ?: "", crash, moment) : xstrdup("");
    const char *third = finding_is_by_restart(found->sweep, found->finding) ? ", {}" : "";
    VEC_PUSH(&found->cases, {.what = xstrdup(found->finding->finding.summary),
                             .launches = xasprintf("[{%s}, {}%s]", first, third),
                             .expect = expect ? xstrdup(expect) : NULL,
                             .wait_ns = found->holds ? RANK_HOLDS_WAIT_NS : 0,
                             .names_last_line = found->is_by_result,
                             .hash_seed = found->finding->hash_seed});
    free(moment);
}

static void add_whole_save(struct regression_candidates *found)
{
    const struct resume_sweep *sweep = found->sweep;
    const struct crash_finding *finding = found->finding;
    int save =
        saves_whole_after(sweep->reference, sweep->plan->points.items[finding->origin.point].after);
    if (finding->state == sweep->plan->finished)
        add_candidate(found, NULL, 0, NULL);
    else
        add_candidate(found, xasprintf("after_save: %d", save), 0, NULL);
}

/* What --saved promises is known to the scenario only through its moment and its expectation. */
static void add_acknowledgement(struct regression_candidates *found, size_t state)
{
    int save = found->sweep->owed.points[found->finding->origin.point].acknowledged;
    if (found->finding->verdict != VERDICT_LOST_WORK || save < 1)
        return;
    AUTO_FREE char *pattern = yaml_quote(found->sweep->subject->options->saved_regex ?: "");
    AUTO_FREE char *expect = xasprintf("{resumed_from_save: %d}", save);
    add_candidate(found, xasprintf("at_output: %s, nth: %d", pattern, save), state, expect);
}

/* The folder is the same just after the last change that was made, and just before the next. */
static void add_operations(struct regression_candidates *found, const seen_ops *ops, size_t state)
{
    const struct plan *states = found->sweep->plan;
    size_t made =
        states->points.items[found->finding->origin.point].after - states->recording->first_op;
    size_t next = 0;
    while (next < ops->count && ops->items[next].logged <= made)
        next++;
    if (next < ops->count)
        add_candidate(found, seen_op_moment(&ops->items[next]), state, NULL);
    else
        add_candidate(found, xasprintf("after_save: %zu", found->sweep->reference->places.count),
                      state, NULL);
    if (next > 0 && ops->items[next - 1].logged == made &&
        (next == 1 || ops->items[next - 2].logged == made) &&
        state == found->finding->origin.number)
        add_candidate(found, seen_op_moment(&ops->items[next - 1]), state, NULL);
}

static void add_held_crashes(struct regression_candidates *found, const struct run *plain,
                             const seen_ops *ops)
{
    const struct plan *states = found->sweep->plan;
    held_crashes crashes = {0};
    rank_holds_find(states->recording, states->points.items[found->finding->origin.point].after,
                    plain, ops, &crashes);
    VEC_EACH (crash, &crashes) {
        found->holds = crash->holds;
        add_candidate(found, crash->moment, found->finding->origin.number, NULL);
        free(crash->holds);
    }
    found->holds = NULL;
    VEC_FREE(&crashes);
}

static void add_moments(struct regression_candidates *found, const struct run *plain)
{
    seen_ops ops = {0};
    seen_ops_list(plain, 0, &ops);
    size_t own = found->finding->origin.number;
    add_held_crashes(found, plain, &ops);
    add_operations(found, &ops, own);
    add_acknowledgement(found, own);
    /* With --ignore, or at another moment, the same loss has another number. */
    for (size_t state = 1; own > 0 && state <= OTHER_STATES; state++)
        if (state != own) {
            add_acknowledgement(found, state);
            add_operations(found, &ops, state);
        }
    VEC_FREE(&ops);
}

/* Gives 1 if `ckptsim run` fails on it. */
static int fails(struct case_runner *runner, const struct fault_case *one, struct error *error)
{
    struct case_outcome outcome;
    int status = case_run(runner, one, 0, NULL, &outcome, error);
    if (status < 0)
        return status;
    return (outcome.end == CASE_FAILS && !outcome.is_by_line) ||
           (one->expect && outcome.end != CASE_UNFIRED && *outcome.reason);
}

/* Ranks race, and a scenario that fails only at times would pass the bug at others. */
static int fails_each_time(struct case_runner *runner, const struct fault_case *one,
                           struct error *error)
{
    int runs = runner->reference->subject->options->ranks > 1 ? RUNS_OF_RANKS : 1;
    int status = 1;
    while (status > 0 && runs-- > 0)
        status = fails(runner, one, error);
    return status;
}

int regression_keep_crash(struct case_runner *runner, const struct resume_sweep *sweep,
                          struct crash_finding *finding, struct error *error)
{
    const struct trial_outcome *outcome = &sweep_run_of(sweep, finding->state)->outcome;
    bool is_by_result =
        finding->verdict == VERDICT_DIVERGED && !outcome->saves_differ && *outcome->difference;
    struct regression_candidates found = {sweep, finding, is_by_result};
    if (finding->is_whole)
        add_whole_save(&found);
    /* The checks of a scenario are those that found this, and a save's number needs no mapping. */
    bool is_sure =
        finding->is_whole && (finding->verdict == VERDICT_DIVERGED ||
                              finding->verdict == VERDICT_HANG || sweep->subject->options->quick);
    bool may_run = !is_sure && !interrupted() && monotonic_ns() < sweep->deadline_ns;
    int status = may_run ? case_runner_prepare(runner, error) : 0;
    if (may_run && status == 0)
        add_moments(&found, &runner->plain.run);
    const struct fault_case *failing = is_sure ? found.cases.items : NULL;
    for (size_t i = 0; may_run && status == 0 && i < found.cases.count; i++) {
        status = fails_each_time(runner, &found.cases.items[i], error);
        failing = status > 0 ? &found.cases.items[i] : NULL;
    }
    if (failing)
        status = write_scenario(runner, failing, finding->folder, &finding->scenario, error);
    VEC_EACH (each, &found.cases)
        fault_case_free(each);
    VEC_FREE(&found.cases);
    return status;
}
