#include "sim/check/verdict.h"

#include <math.h>
#include <sys/param.h>
#include <xxhash.h>

#include "sim/check/check.h"
#include "sim/check/expectations.h"
#include "sim/check/step_loss.h"
#include "sim/history/save_numbers.h"
#include "sim/history/trace.h"

#define CHECKER(CONSTANT, name, summary) check_##name,
static checker *const checkers[INVARIANT_COUNT] = {INVARIANTS(CHECKER)};

const char *const obstacle_texts[OBSTACLE_COUNT] = {
    [OBSTACLE_INCOMPLETE] = "the job did not complete",
    [OBSTACLE_NO_SAVE] = "no save was ever acknowledged",
    [OBSTACLE_UNKNOWN_PARENT] = "what it resumed from is not the work of any whole save",
    [OBSTACLE_UNKNOWN_SOURCE] = "its warm start is not from a whole save of an earlier launch",
    [OBSTACLE_ASYNC] = "in async training, timing decides the result",
    [OBSTACLE_PARTIAL_STEPS] =
        "with grads_to_wait below micro_batches, timing decides what is in a step",
    [OBSTACLE_SECOND_JOB] = "only what it does to the first is checked",
    [OBSTACLE_REAL_JOB] = "a real job shows only its saves",
    [OBSTACLE_NO_REFERENCE] = "the job does not complete without faults",
    [OBSTACLE_NO_CHECKPOINTS] = "the job saves no checkpoint in {dir}",
    [OBSTACLE_NO_WEIGHTS] = "nothing in its saves changes as weights do",
    [OBSTACLE_VARYING_WEIGHTS] =
        "two uninterrupted runs end with different weights, or no_compare leaves them out",
    [OBSTACLE_OTHER_TRAINING] = "its job trains differently from the one that made the checkpoint",
    [OBSTACLE_NOTHING_LEFT] = "it had nothing left to train",
    [OBSTACLE_NO_LIKE_SAVE] = "none of its saves is one that the uninterrupted run makes",
    [OBSTACLE_NO_NEXT_LAUNCH] = "no launch resumes from what it left",
    [OBSTACLE_NO_COUNTERS] = "its saves may hold counters that cannot be read",
    [OBSTACLE_ONE_SOURCE] = "it needs two saves of its source to start from",
};

const char *unjudged_name(enum invariant invariant)
{
    return invariant == NO_INVARIANT ? "the second job" : invariant_name(invariant);
}

void launch_result_warn(struct launch_result *result, uint32_t origin, char *text)
{
    VEC_PUSH(&result->warnings, text);
    VEC_PUSH(&result->warning_origins, origin);
}

struct launch_result *verdict_add_launch(struct verdict *verdict, const struct run *run, int launch)
{
    struct launch_result *result = VEC_ADD(&verdict->launches);
    *result = (struct launch_result){.outcome = run->launches.items[launch].outcome,
                                     .resumed_from = CKPTSIM_NONE,
                                     .resumed_from_save = CKPTSIM_NONE,
                                     .start_step = CKPTSIM_NONE,
                                     .first_loss = NAN,
                                     .last_loss = NAN};
    VEC_EACH (note, &run->scenario->launches.items[launch].notes)
        launch_result_warn(result, 0, xstrdup(*note));
    return result;
}

static void begin_result(const struct ledger *ledger, struct verdict *verdict)
{
    struct launch_result *result = verdict_add_launch(verdict, ledger->run, ledger->launch);
    launch_losses(ledger->run, ledger->launch, &result->first_loss, &result->last_loss);
}

static bool has_changed_storage(const struct run *run, int launch)
{
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        bool changes = record->op == FILE_OP_WRITE || record->op == FILE_OP_RENAME ||
                       record->op == FILE_OP_UNLINK || record->op == FILE_OP_RMDIR;
        if (record->kind == RECORD_FILE && record->launch == launch && !record->second_job &&
            record->result >= 0 && changes)
            return true;
    }
    return false;
}

static void note_start(const struct ledger *ledger, struct launch_result *result)
{
    const struct session *session = ledger->session;
    if (result->start_versions) {
        result->rollbacks++;
        return;
    }
    size_t params = session->job->model.params.count;
    result->start = session->start;
    result->resumed_from = session->parent ? session->parent->began->step : CKPTSIM_NONE;
    if (session->parent)
        result->resumed_from_save = save_number_at(
            ledger->run->scenario, session->parent->began->launch, result->resumed_from);
    result->start_step = session->ps_states[0].items[0]->state->progress.step;
    result->start_versions = xcalloc(params, sizeof *result->start_versions);
    for (size_t i = 0; i < params; i++)
        result->start_versions[i] = session_total(session, false, i).version;
}

/* A recovery that was cut short leaves the last state that every ps did reach. */
static void note_end(const struct ledger *ledger, struct verdict *verdict,
                     struct launch_result *result)
{
    const struct session *session = NULL;
    VEC_EACH (each, &ledger->sessions)
        if (session_has_started(*each) && (*each)->rebased->launch == ledger->launch &&
            !(*each)->rebased->second_job)
            session = *each;
    result->refused = ledger->run->scenario->launches.items[ledger->launch].may_refuse &&
                      result->outcome == OUTCOME_FAILED && !session &&
                      !has_changed_storage(ledger->run, ledger->launch);
    verdict->has_final_digest = session != NULL;
    if (!session)
        return;
    result->end_step = INT64_MAX;
    for (int ps = 0; ps < session->job->cluster.ps; ps++)
        result->end_step =
            MIN(result->end_step, last_state(&session->ps_states[ps])->state->progress.step);
    verdict->final_digest = 0;
    for (size_t i = 0; i < session->job->model.params.count; i++) {
        struct param_state total = session_total(session, true, i);
        const uint64_t parts[] = {total.values, total.slots};
        const char *name = session->job->model.params.items[i].name;
        verdict->final_digest +=
            XXH3_64bits_withSeed(parts, sizeof parts, XXH3_64bits(name, strlen(name)));
    }
}

static void note_record(const struct ledger *ledger, const struct record *record,
                        struct verdict *verdict)
{
    struct launch_result *result = &verdict->launches.items[record->launch];
    const strings *hosts = &ledger->run->scenario->launches.items[record->launch].hosts;
    if (record->second_job) {
        if (record->kind == EVENT_FAILED)
            launch_result_warn(result, HERE + record->origin,
                               xasprintf("the second job failed: %s", record->text));
        if (record->kind == EVENT_TRAINED)
            VEC_PUSH(&verdict->unjudged, {NO_INVARIANT, record->launch, OBSTACLE_SECOND_JOB});
    } else if (record->kind == EVENT_WARNING) {
        launch_result_warn(
            result, record->origin,
            xasprintf("%s: %s", role_name(&ledger->job->cluster, record->role).text, record->text));
    } else if ((record->kind == EVENT_FAILED || record->kind == EVENT_DECISION_FAILED) &&
               !result->error) {
        result->error = xstrdup(record->text);
        result->error_origin = record->origin;
    } else if (record->kind == EVENT_MOVED &&
               strcmp(hosts->items[record->role], hosts->items[record->peer]) != 0) {
        result->bytes_moved += record->bytes;
    } else if (record->kind == EVENT_EVALUATED) {
        VEC_PUSH(&result->evaluated, record->step);
    }
    /* A decision that gave no answer has shown nothing, whatever the scenario expects. */
    if (record->kind == EVENT_DECISION_FAILED)
        VEC_PUSH(&verdict->unmet, xasprintf("launch %d: %s", record->launch + 1, record->text));
}

void verdict_reach_without_digest(const struct run *run, struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    AUTO(ledger_free) struct ledger ledger = {run};
    for (size_t i = 0; i < run->records.count; i++) {
        struct check check = {&ledger, ledger_take(&ledger, i), run->records.items[i], i,
                              .verdict = verdict};
        if (check.record->kind == RECORD_LAUNCH)
            begin_result(&ledger, verdict);
        note_record(&ledger, check.record, verdict);
        if (check.moment == AT_STARTED)
            note_start(&ledger, &verdict->launches.items[ledger.launch]);
        if (check.moment == AT_LAUNCH_END)
            note_end(&ledger, verdict, &verdict->launches.items[ledger.launch]);
        for (; check.moment != NOTHING_TO_CHECK && check.invariant < INVARIANT_COUNT;
             check.invariant++)
            if (!(verdict->violated >> check.invariant & 1))
                checkers[check.invariant](&check);
    }
    expectations_compare(run, verdict);
}

void verdict_reach(const struct run *run, struct verdict *verdict)
{
    verdict_reach_without_digest(run, verdict);
    verdict->trace_digest = trace_digest(run);
}

void verdict_free(struct verdict *verdict)
{
    VEC_EACH (launch, &verdict->launches) {
        free(launch->start_versions);
        free(launch->error);
        free(launch->resumed_label);
        VEC_FREE(&launch->saves);
        VEC_FREE(&launch->evaluated);
        strings_free(&launch->warnings);
        VEC_FREE(&launch->warning_origins);
    }
    VEC_EACH (violation, &verdict->violations)
        finding_free(violation);
    VEC_FREE(&verdict->launches);
    VEC_FREE(&verdict->violations);
    strings_free(&verdict->unmet);
    VEC_FREE(&verdict->unjudged);
}
