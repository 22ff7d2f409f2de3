/* Goes through the launches of a real job, and settles what only a restart can tell. */
#include <limits.h>
#include <sys/param.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/check/expectations.h"
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/history/trace.h"
#include "sim/target/scratch.h"

static struct launch_result *result_of(const struct real_judge *judge, int launch)
{
    return &judge->verdict->launches.items[launch];
}

static void leave_unjudged(struct real_judge *judge, int launch, unsigned invariants,
                           enum obstacle why)
{
    for (enum invariant invariant = 0; invariant < INVARIANT_COUNT; invariant++)
        if (invariants >> invariant & 1)
            VEC_PUSH(&judge->verdict->unjudged, {invariant, launch, why});
}

/* Takes the findings. As on the simulated job, only each invariant's first is kept. */
static void take_findings(struct real_judge *judge, struct judged_launch *launch,
                          const char *subject)
{
    VEC_EACH (finding, &launch->findings) {
        if (judge->verdict->violated >> finding->cause.invariant & 1)
            continue;
        AUTO_FREE char *rest = finding->summary;
        finding->summary = xasprintf("%s %d %s", subject, launch->index + 1, rest);
        judge->verdict->violated |= 1U << finding->cause.invariant;
        VEC_PUSH(&judge->verdict->violations, *finding);
        *finding = (struct finding){0};
    }
}

static bool has_lost_power(const struct run *run, int launch)
{
    VEC_EACH (record, &run->records)
        if ((*record)->kind == RECORD_POWER_LOST && (*record)->launch == launch)
            return true;
    return false;
}

/*
 * A launch with a job of its own has its own uninterrupted run. That is the reference if it trains
 * as the folder's job did. If not, the training keeps its own: a job that only resumes may have
 * none, and one that resumes a warm start may not name the source.
 */
static void choose_reference(struct judged_launch *launch, struct real_reference *own)
{
    struct real_training *training = launch->training;
    int last_save = 0;
    VEC_EACH (save, &training->saves)
        last_save = MAX(last_save, save->number);
    launch->is_comparable = true;
    if (!own || own == training->reference)
        return;
    if (!training->reference || references_agree(own, training->reference, last_save)) {
        training->is_finished &= training->reference && reference_count(&own->saves) == last_save;
        training->reference = own;
        training->reference_launch = launch->index;
    } else {
        launch->is_comparable = training->is_warm;
    }
}

/* The command of a launch that is said to start fresh or warm need not know how to resume. */
static bool can_resume(const struct launch *spec)
{
    return spec->job.start.mode == START_AUTO || spec->job.start.mode == START_RESUME;
}

static int choose_training(struct real_judge *judge, struct judged_launch *launch)
{
    const struct job *job = run_job(judge->run, launch->index);
    struct real_training *training = training_found(judge, launch);
    if (training)
        training->dir = job->checkpoint.dir;
    VEC_EACH (each, &judge->trainings)
        training_note_damage(*each, launch->real);
    /* Some programs remove their checkpoints once they have finished. */
    bool is_cleared = training && training->is_finished && !training->is_damaged &&
                      !has_lost_power(judge->run, training->last_launch) &&
                      launch->real->baseline &&
                      launch->real->baseline->resume_finished.read.count == 0 &&
                      !training_newest_intact(training, &launch->facts.held, INT_MAX);
    launch->continues = training && !is_cleared && can_resume(launch->real->spec);
    if (!launch->continues) {
        training = xcalloc(1, sizeof *training);
        training->is_warm = job->start.mode == START_WARM ||
                            (job->start.mode == START_AUTO && job->start.from.count > 0);
        VEC_PUSH(&judge->trainings, training);
    }
    training->dir = job->checkpoint.dir;
    launch->training = training;
    struct real_reference *own;
    if (reference_find(judge, launch->real->baseline, &own) < 0)
        return -1;
    choose_reference(launch, own);
    return 0;
}

/* Runs the job on what the launch had left after so many operations, and judges that. */
static int restart(struct real_judge *judge, const struct judged_launch *launch, size_t after,
                   struct real_launch *real, struct judged_launch *again)
{
    /* The saves that came later were not yet made. */
    struct real_training then = *launch->training;
    for (const struct whole_save *last; then.saves.count > 0; then.saves.count--)
        if (last = &then.saves.items[then.saves.count - 1],
            last->launch != launch->index || last->rest <= after)
            break;
    then.is_finished = false;
    if (after < launch->real->ops.end)
        then.parting = (struct parting_save){0};
    then.last_launch = launch->index;
    *again = (struct judged_launch){launch->index, real, &then, true, true};
    int status = judge_rerun(judge, launch->index, launch->real->ops.log, after, real);
    if (status == 0)
        status = launch_digest_files(judge, again);
    if (status == 0)
        status = launch_judge(judge, again);
    again->training = NULL;
    return status;
}

static const char *next_resume_does(const struct judged_launch *again, int save,
                                    enum invariant *invariant)
{
    *invariant = again->findings.count > 0                ? again->findings.items[0].cause.invariant
                 : again->real->outcome == OUTCOME_FAILED ? INVARIANT_RECOVERS
                 : again->judgement.resumed_from < save   ? INVARIANT_NEWEST
                                                          : NO_INVARIANT;
    return *invariant == INVARIANT_PROGRESS     ? "hangs"
           : *invariant == INVARIANT_RECOVERS   ? "fails"
           : *invariant == INVARIANT_EQUIVALENT ? "diverges"
           : *invariant == NO_INVARIANT         ? NULL
                                                : "passes it over";
}

static int settle_suspect(struct real_judge *judge, struct judged_launch *launch,
                          const struct suspect_save *suspect)
{
    real_saves found;
    saves_find(launch->training->reference->layout, launch->real->ops, &found);
    size_t after = found.items[launch->saves.saves.items[suspect->index].found_at].rest;
    saves_free(&found);
    AUTO(real_launch_free) struct real_launch real = {0};
    AUTO(judged_launch_free) struct judged_launch again = {0};
    if (suspect->needs_restart && restart(judge, launch, after, &real, &again) < 0)
        return -1;
    enum invariant invariant;
    const char *outcome =
        suspect->needs_restart ? next_resume_does(&again, suspect->save, &invariant) : NULL;
    if (!outcome) {
        launch_result_warn(result_of(judge, launch->index), 0,
                           xasprintf("in save %d, %s; %s", suspect->save, suspect->details.items[0],
                                     suspect->needs_restart ? "a restart from there is not affected"
                                                            : "no resume reads that"));
        return 0;
    }
    struct finding *finding = VEC_ADD(&launch->findings);
    suspect_save_finding(suspect, launch->judgement.resumed_from, invariant, outcome, finding);
    AUTO_FREE char *cause = finding->summary;
    /* The oracle speaks of a resumed run. In one that began afresh, only a fault can be the cause.
     */
    bool is_by_fault = !launch->continues && launch->real->fired.count > 0;
    finding->summary =
        is_by_fault
            ? xasprintf("leaves a bad checkpoint under the fault, and the next resume %s", outcome)
            : xasprintf("leaves a bad checkpoint: %s", cause);
    if (is_by_fault)
        finding->fix = "check every write, also for a short count, and give a checkpoint its name "
                       "only once all of it is written";
    finding->launch = launch->index;
    finding->save = suspect->save;
    VEC_EACH (part, &suspect->parts)
        VEC_PUSH(&finding->parts, xstrdup(*part));
    launch_report_failure(&again, finding);
    return 0;
}

static bool is_continued_later(const struct run *run, int launch)
{
    for (size_t later = launch + 1; later < run->launches.count; later++)
        if (strcmp(run_job(run, (int)later)->checkpoint.dir,
                   run_job(run, launch)->checkpoint.dir) == 0 ||
            run->scenario->launches.items[later].before.count > 0)
            return true;
    return false;
}

/* A fault may stop a job, but the next launch must get on, even if the scenario has none. */
static int judge_what_is_left(struct real_judge *judge, const struct judged_launch *launch)
{
    const struct real_launch *stopped = launch->real;
    if (stopped->fired.count == 0 || stopped->outcome == OUTCOME_COMPLETED ||
        stopped->outcome == OUTCOME_HANG || is_continued_later(judge->run, launch->index))
        return 0;
    if (has_lost_power(judge->run, launch->index) || !can_resume(stopped->spec)) {
        leave_unjudged(judge, launch->index, 1U << INVARIANT_RECOVERS | 1U << INVARIANT_DURABLE,
                       OBSTACLE_NO_NEXT_LAUNCH);
        return 0;
    }
    AUTO(real_launch_free) struct real_launch real = {0};
    AUTO(judged_launch_free) struct judged_launch again = {0};
    if (restart(judge, launch, stopped->ops.end, &real, &again) < 0)
        return -1;
    judge->trained_compared += again.judgement.trained_compared;
    take_findings(judge, &again, "a restart after launch");
    return 0;
}

static void doubt_baseline(struct real_judge *judge, const struct judged_launch *launch)
{
    const struct real_launch *plain =
        launch->real->baseline ? &launch->real->baseline->first : launch->real;
    leave_unjudged(judge, launch->index,
                   1U << INVARIANT_NEWEST | 1U << INVARIANT_DURABLE | 1U << INVARIANT_EQUIVALENT,
                   plain->outcome == OUTCOME_COMPLETED ? OBSTACLE_NO_CHECKPOINTS
                                                       : OBSTACLE_NO_REFERENCE);
    if (plain->outcome == OUTCOME_COMPLETED) {
        const strings *elsewhere = &plain->written_elsewhere;
        VEC_PUSH(&judge->doubts,
                 xasprintf("launch %d saves no checkpoint in {dir}%s%s; give the job {dir} as its "
                           "folder, and let it save at least twice",
                           launch->index + 1, elsewhere->count ? ", but writes " : "",
                           elsewhere->count ? elsewhere->items[0] : ""));
    } else if (launch->refused && launch->training->is_warm) {
        return; /* its run without faults had the same source to refuse */
    } else if (judge->run->scenario->expect.outcome != plain->outcome ||
               (size_t)launch->index + 1 < judge->run->launches.count) {
        VEC_PUSH(&judge->doubts,
                 xasprintf("even without faults, the job of launch %d %s%s", launch->index + 1,
                           plain->error ? "fails: " : "does not end", plain->error ?: ""));
    }
}

/* A job that goes on from files elsewhere has less to save each time that it is run. */
static void doubt_folder(struct real_judge *judge, const struct real_baseline *baseline)
{
    const strings *elsewhere = &baseline->first.written_elsewhere;
    if (elsewhere->count > 0 && baseline->second.spec && baseline->second.saves.count == 0)
        VEC_PUSH(
            &judge->doubts,
            xasprintf("the job's checkpoints are outside {dir}: it writes %s, and a second run "
                      "saves nothing; make it save to {dir}, and remove what it left there",
                      elsewhere->items[0]));
}

/* Lists what the launch could not show, and doubts a resume of which nothing was compared. */
static void note_gaps(struct real_judge *judge, const struct judged_launch *launch)
{
    const struct save_reference *reference = &launch->training->reference->saves;
    const struct save_judgement *judgement = &launch->judgement;
    bool completed = launch->real->outcome == OUTCOME_COMPLETED;
    unsigned invariants = 1U << INVARIANT_EQUIVALENT;
    enum obstacle why = OBSTACLE_NONE;
    if (!launch->is_comparable) {
        invariants |= 1U << INVARIANT_NEWEST | 1U << INVARIANT_DURABLE;
        why = OBSTACLE_OTHER_TRAINING;
    } else if (judgement->diverged || judgement->trained_compared > 0) {
        return;
    } else if (!save_reference_has_weights(reference)) {
        why = OBSTACLE_NO_WEIGHTS;
    } else if (!save_reference_is_deterministic(reference)) {
        why = OBSTACLE_VARYING_WEIGHTS;
    } else if (!completed) {
        why = is_continued_later(judge->run, launch->index) ? OBSTACLE_NONE : OBSTACLE_INCOMPLETE;
    } else {
        why = judgement->resumed_from >= reference_count(reference) ? OBSTACLE_NOTHING_LEFT
                                                                    : OBSTACLE_NO_LIKE_SAVE;
    }
    /* A result may stand for the weights. If no launch then compares one, that is doubted last. */
    bool has_result = real_job_names_result(&judge->run->scenario->launches.items[0].real);
    if (why == OBSTACLE_NONE ||
        (has_result && (why == OBSTACLE_NO_WEIGHTS || why == OBSTACLE_VARYING_WEIGHTS)))
        return;
    leave_unjudged(judge, launch->index, invariants, why);
    if (why != OBSTACLE_INCOMPLETE && why != OBSTACLE_NOTHING_LEFT &&
        !reference->rules.skips_trained)
        VEC_PUSH(&judge->doubts, xasprintf("no weights of launch %d were compared: %s",
                                           launch->index + 1, obstacle_texts[why]));
}

static void note_result(const struct judged_launch *launch, struct launch_result *result)
{
    const struct save_judgement *judgement = &launch->judgement;
    const struct real_training *training = launch->training;
    result->refused = launch->refused;
    result->knows_start = !launch->continues ||
                          (training->reference && launch->is_comparable && judgement->knows_start);
    result->start = training->is_warm ? CKPTSIM_WARM : CKPTSIM_FRESH;
    if (launch->continues && result->knows_start && judgement->resumed_from > 0) {
        result->start = CKPTSIM_RESUME;
        result->resumed_from_save = judgement->resumed_from;
        result->resumed_label =
            xstrdup(reference_save(&training->reference->saves, judgement->resumed_from)->label);
    }
    VEC_EACH (save, &training->saves)
        if (save->launch == launch->index)
            VEC_PUSH(&result->saves, save->number);
    if (launch->continues && result->knows_start && judgement->resumed_from <= 0 &&
        training->is_damaged && launch->findings.count == 0)
        launch_result_warn(result, 0,
                           xstrdup("it starts over, since the damage left no save intact"));
}

static int judge_one(struct real_judge *judge, int index)
{
    const struct run *run = judge->run;
    const struct real_launch *real = &run->real->launches.items[index];
    struct launch_result *result = verdict_add_launch(judge->verdict, run, index);
    result->error = real->error ? xstrdup(real->error) : NULL;
    AUTO(judged_launch_free) struct judged_launch launch = {index, real};
    if (launch_digest_files(judge, &launch) < 0 || choose_training(judge, &launch) < 0 ||
        launch_judge(judge, &launch) < 0)
        return -1;
    struct real_training *training = launch.training;
    if (training->is_warm && !launch.continues && real->baseline &&
        warm_start_judge(judge, &launch) < 0)
        return -1;
    if (!training->reference) {
        doubt_baseline(judge, &launch);
    } else {
        training_add_saves(training, &launch, has_lost_power(run, index));
        doubt_folder(judge, training->reference->baseline);
        note_gaps(judge, &launch);
    }
    if (training->reference && launch.is_comparable) {
        judge->trained_compared += launch.judgement.trained_compared;
        VEC_EACH (suspect, &launch.judgement.suspects)
            if (launch.findings.count == 0 && can_resume(real->spec) &&
                settle_suspect(judge, &launch, suspect) < 0)
                return -1;
    }
    note_result(&launch, result);
    const struct launch_end *end = &run->launches.items[index];
    if (end->disk_states > 2)
        launch_result_warn(result, 0,
                           xasprintf("the power loss left state %zu of %zu; crashtest --disk tries "
                                     "them all",
                                     end->disk_state, end->disk_states));
    bool is_last = (size_t)index + 1 == run->launches.count;
    if (!is_last && real->outcome == OUTCOME_FAILED && real->fired.count == 0 && !launch.refused &&
        !launch.continues && training->reference)
        VEC_PUSH(&judge->doubts,
                 xasprintf("launch %d fails before any fault: %s", index + 1, real->error ?: ""));
    if (is_last && !launch.refused)
        expected_parts_compare(&run->scenario->expect, &launch.saves, &judge->verdict->unmet);
    bool is_clean = launch.findings.count == 0;
    take_findings(judge, &launch, "launch");
    if (is_clean && training->reference && launch.is_comparable &&
        judge_what_is_left(judge, &launch) < 0)
        return -1;
    training->last_launch = index;
    training->is_finished |= real->outcome == OUTCOME_COMPLETED;
    training->is_damaged &= real->outcome != OUTCOME_COMPLETED;
    return 0;
}

static void finish(struct real_judge *judge)
{
    const struct run *run = judge->run;
    struct verdict *verdict = judge->verdict;
    leave_unjudged(judge, (int)run->launches.count - 1,
                   1U << INVARIANT_COMPLETE | 1U << INVARIANT_CUT | 1U << INVARIANT_VERSIONS |
                       1U << INVARIANT_ONCE | 1U << INVARIANT_EVALUATION,
                   OBSTACLE_REAL_JOB);
    enum outcome expected = run->scenario->expect.outcome;
    if (judge->trained_compared == 0 && judge->doubts.count == 0 &&
        !judge->references->rules.skips_trained &&
        (expected == OUTCOME_COMPLETED || expected == OUTCOME_KILLED))
        VEC_PUSH(&judge->doubts, xstrdup("nothing that depends on the weights was compared"));
    /* The first doubt is the cause of the others, and of any expectation that is not met. */
    if (verdict->violated == 0 && judge->doubts.count > 0) {
        VEC_ADD(&verdict->unmet);
        memmove(verdict->unmet.items + 1, verdict->unmet.items,
                (verdict->unmet.count - 1) * sizeof *verdict->unmet.items);
        verdict->unmet.items[0] = xstrdup(judge->doubts.items[0]);
    }
    expectations_compare(run, verdict);
}

int real_verdict_reach(const struct run *run, struct real_references *references,
                       struct verdict *verdict, struct error *error)
{
    *verdict = (struct verdict){.trace_digest = trace_digest(run)};
    AUTO_FREE char *folder = scratch_create(error);
    if (!folder)
        return -1;
    AUTO(real_references_free) struct real_references own = {0};
    const struct real_job *job = &run->scenario->launches.items[0].real;
    own.rules = real_job_rules(job);
    AUTO_FREE char *scratch = path_join(folder, "save");
    struct real_judge judge = {run, references ?: &own, verdict, error, scratch};
    int status = 0;
    for (size_t i = 0; status == 0 && i < run->launches.count; i++)
        status = judge_one(&judge, (int)i);
    if (status == 0)
        finish(&judge);
    VEC_EACH (training, &judge.trainings)
        training_free(*training);
    VEC_FREE(&judge.trainings);
    strings_free(&judge.doubts);
    struct error later;
    return fs_remove_tree(folder, status < 0 ? &later : error) < 0 ? -1 : status;
}
