#include "sim/search/crashtest/case_run.h"

#include <stdio.h>

#include "sim/base/text.h"

struct running_case {
    struct case_runner *runner;
    const struct fault_case *one;
    bool is_known; /* it left a folder that has been judged */
};

void case_runner_open(struct case_runner *runner, const struct crash_reference *reference)
{
    const struct subject *subject = reference->subject;
    *runner = (struct case_runner){reference,
                                   {&subject->workspace, subject->initial ? &subject->guard : NULL,
                                    subject->preload,
                                    .cold_run_ns = reference->baseline->recording.end.duration_ns},
                                   {reference->saves.rules}};
}

static void survey_free(struct case_survey *survey)
{
    if (survey->run.scenario)
        run_free(&survey->run);
    scenarios_free(&survey->scenario);
}

void case_runner_close(struct case_runner *runner)
{
    real_references_free(&runner->references);
    survey_free(&runner->crossing);
    survey_free(&runner->resumed);
    survey_free(&runner->plain);
}

static bool saves_after_fault(const struct real_launch *launch)
{
    for (size_t i = launch->fired.items[0].after; i < launch->ops.end; i++) {
        const struct disk_op *op = disk_log_op(launch->ops.log, i);
        bool is_log = op->kind == DISK_WRITE && op->path && launch->baseline &&
                      !save_layout_may_hold(&launch->baseline->layout, op->path);
        if (op->kind != DISK_SYNC && !is_log)
            return true;
    }
    return false;
}

static bool has_stopped(const struct real_launch *launch)
{
    return launch->fired.count > 0 &&
           (launch->outcome == OUTCOME_KILLED || launch->outcome == OUTCOME_FAILED);
}

static bool has_seen_enough(void *context, const struct run *run)
{
    struct running_case *running = context;
    if (run->launches.count != (size_t)running->one->struck + 1)
        return false;
    const struct real_launch *launch = &run->real->launches.items[running->one->struck];
    /* Ranks can get to a moment in another order than in the recorded run. */
    running->is_known = running->one->stops_as_a_kill && running->runner->kills_are_judged &&
                        launch->processes.count == 1 && has_stopped(launch) &&
                        !saves_after_fault(launch);
    return running->is_known;
}

static int run_scenario(struct running_case *running, bool is_survey, struct case_survey *made,
                        struct error *error)
{
    struct case_runner *runner = running->runner;
    const struct crash_reference *reference = runner->reference;
    AUTO_FREE char *text =
        fault_case_scenario(running->one, reference->subject, reference->baseline, false, error);
    if (!text ||
        scenario_parse(text, strlen(text), "crashtest", NULL, 0, &made->scenario, error) < 0)
        return -1;
    struct case_survey *like =
        made != &runner->resumed && runner->resumed.run.real ? &runner->resumed : &runner->plain;
    const struct target_options options = {.seed = made->scenario.items[0].seed,
                                           .context = running,
                                           .for_sweep = is_survey,
                                           .like = like == made ? NULL : &like->run,
                                           .sweep = &runner->lent,
                                           .has_seen_enough = has_seen_enough};
    return target_run(made->scenario.items, &options, &made->run, error);
}

int case_runner_prepare(struct case_runner *runner, struct error *error)
{
    const struct fault_case plain = {.what = (char *)"no fault", .launches = (char *)"[{}]"};
    return runner->plain.run.real
               ? 0
               : run_scenario(&(struct running_case){runner, &plain}, true, &runner->plain, error);
}

/*
 * NULL if none owes a last line. One with no steps left does not, and the line may show a path. A
 * result that the user named is the scenario's to compare.
 */
static const struct real_launch *
launch_with_line(const struct subject *subject, const struct fault_case *one, const struct run *run)
{
    const struct real_launch *launch = &run->real->launches.items[run->launches.count - 1];
    bool is_owed = launch->outcome == OUTCOME_COMPLETED && launch->saves.count > 0;
    return is_owed && !subject_names_result(subject) && !one->is_relative &&
                   one->fault != TRY_WARM_START
               ? launch
               : NULL;
}

/* Tells the checks whether the last line agrees. The caller frees `*difference`. */
static int compare_line(struct case_runner *runner, const struct real_launch *launch, int slot,
                        char **difference, struct error *error)
{
    const struct crash_reference *reference = runner->reference;
    const struct subject *subject = reference->subject;
    runner->references.result_agrees = runner->references.line_agrees = false;
    if (!launch || !crash_reference_uses_result(reference))
        return 0;
    struct command_launch ended = {.command.limit_ns = reference->baseline->limit_ns, .slot = slot};
    memcpy(ended.outputs, launch->processes.items[0].output_paths, sizeof ended.outputs);
    struct read_set reads;
    struct run_result result = {0};
    int status =
        read_set_start(&reads, &(struct disk_state){0}, subject->workspace.job, NEVER, error);
    if (status == 0)
        status = launch_result(&ended, subject, &reads, &result, error);
    read_set_free(&reads);
    /* Another rank may be the one that prints it. */
    if (status == 0 && (result.text || launch->processes.count == 1)) {
        *difference =
            result_difference(&reference->baseline->result, &result, &reference->saves.rules);
        runner->references.line_agrees =
            !*difference && save_reference_line_tells(&reference->saves, result.text);
        runner->references.result_agrees = !*difference && subject->options->tolerance > 0;
    }
    run_result_free(&result);
    return status;
}

static const char *first_unfired(const struct run *run)
{
    VEC_EACH (end, &run->launches)
        if (end->unfired.count > 0)
            return end->unfired.items[0].sentence;
    return NULL;
}

static void note_violations(const struct fault_case *one, const struct run *run,
                            struct verdict *verdict, struct case_outcome *outcome)
{
    struct finding *first = verdict->violations.items;
    for (size_t i = 1; i < verdict->violations.count; i++)
        VEC_PUSH(&first->details, xasprintf("also, %s", verdict->violations.items[i].summary));
    blame_pack(first, &first->parts, first->save, &outcome->blame);
    const struct real_launch *struck = &run->real->launches.items[one->struck];
    /* Without a handler, what follows a SIGTERM is only the calls that were under way. */
    bool handler_saved = struck->handles_sigterm && saves_after_fault(struck);
    outcome->is_left_behind = first->launch > one->struck && has_stopped(struck) && !handler_saved;
    const struct launch_result *result = &verdict->launches.items[first->launch];
    if (result->knows_start)
        outcome->resumed_from = result->resumed_from_save > 0 ? (int)result->resumed_from_save : 0;
}

static void note_result(const char *difference, struct case_outcome *outcome)
{
    struct finding finding = {
        {INVARIANT_EQUIVALENT, SAVES_OUTPUT_DIFFERS},
        .summary = xasprintf("the job saves the same trained values, but gives %s", difference),
        .fix = "save and restore what the result depends on"};
    blame_pack(&finding, &finding.parts, 0, &outcome->blame);
    outcome->is_by_line = true;
    finding_free(&finding);
}

static int judge(struct case_runner *runner, const struct fault_case *one, const struct run *run,
                 int slot, struct case_outcome *outcome, struct error *error)
{
    const struct subject *subject = runner->reference->subject;
    const struct real_launch *with_line = launch_with_line(subject, one, run);
    AUTO_FREE char *difference = NULL;
    AUTO(verdict_free) struct verdict verdict = {0};
    int status = compare_line(runner, with_line, slot, &difference, error);
    if (status < 0 || (status = real_verdict_reach(run, &runner->references, &verdict, error)) < 0)
        return status;
    const char *reason = first_unfired(run);
    /* Where damage leaves no save intact, a job is right to stop. */
    bool may_stop = one->fault == TRY_DAMAGE && verdict_last(&verdict)->outcome == OUTCOME_FAILED;
    outcome->end = CASE_FAILS;
    if (verdict.violations.count > 0)
        note_violations(one, run, &verdict, outcome);
    else if (reason)
        outcome->end = CASE_UNFIRED;
    else if (difference && one->fault == TRY_KILL &&
             !save_reference_compares_all(&runner->reference->saves))
        note_result(difference, outcome);
    else if (verdict.pass || may_stop ||
             ((runner->references.result_agrees || runner->references.line_agrees) && !one->expect))
        outcome->end = CASE_PASSES;
    else
        outcome->end = CASE_UNJUDGED;
    AUTO_FREE char *safe = printable(reason ?: verdict.unmet.count ? verdict.unmet.items[0] : "");
    snprintf(outcome->reason, sizeof outcome->reason, "%s", safe);
    return 0;
}

int case_run(struct case_runner *runner, const struct fault_case *one, int slot,
             struct case_survey *survey, struct case_outcome *outcome, struct error *error)
{
    *outcome = (struct case_outcome){.resumed_from = -1};
    AUTO(survey_free) struct case_survey own = {0};
    struct case_survey *made = survey ?: &own;
    struct running_case running = {runner, one};
    int status = run_scenario(&running, survey != NULL, made, error);
    if (status < 0)
        return status;
    const struct real_launch *first = made->run.real->launches.items;
    outcome->ignores_sigterm =
        one->fault == TRY_SIGTERM && first->fired.count > 0 && !first->handles_sigterm;
    if (!running.is_known)
        status = judge(runner, one, &made->run, slot, outcome, error);
    /* What was read of this run's own uninterrupted runs must not outlive them. */
    if (!survey)
        real_references_forget(&runner->references, &own.run);
    return status;
}
