#include "sim/report/crashtest_report.h"

#include <sys/param.h>

#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/base/terminal.h"
#include "sim/check/saves/result.h"
#include "sim/report/finding_report.h"
#include "sim/report/live_report.h"

enum { CALLS_SHOWN = 3, MOST_LOSSES_SHOWN = 4, BUSIEST_SHOWN = 3 };

/* A finding in words. */
struct crash_account {
    strings before, after, lost, details, parts;
    bool is_whole;
    char *resume, *replay; /* the second is NULL if no folder was kept */
    const struct resume_run *run;
};

static char *describe_lost_work(const struct crashtest *test, const struct crash_finding *finding,
                                const struct trial_outcome *outcome)
{
    const struct save_reference *saves = &test->reference.saves;
    double acknowledged = test->plan.points.items[finding->origin.point].acknowledged;
    int owed = owed_save(&test->sweep.owed, finding->state, finding->origin.point);
    AUTO_FREE char *from = save_reference_name(saves, outcome->from_save);
    AUTO_FREE char *due = save_reference_name(saves, owed);
    struct buffer text = {0};
    buffer_printf(&text, "began from %s", from);
    if (outcome->said_resumed)
        buffer_printf(&text, ", at step %.15g", outcome->said_step);
    if (outcome->from_save < owed)
        buffer_printf(&text, ", not from %s", due);
    if (acknowledged > 0 && !test->sweep.owed.misfit)
        buffer_printf(&text, ", though step %.15g was acknowledged", acknowledged);
    return buffer_take(&text);
}

static char *describe_resume(const struct crashtest *test, const struct crash_finding *finding,
                             const struct trial_outcome *outcome)
{
    if (finding->verdict == VERDICT_LOST_WORK && !finding_is_by_restart(&test->sweep, finding))
        return describe_lost_work(test, finding, outcome);
    if (finding->verdict == VERDICT_DIVERGED && *outcome->difference)
        return xasprintf("gave %s", outcome->difference);
    return traced_end_describe(&outcome->end);
}

static struct crash_account describe(struct crashtest *test, const struct crash_finding *finding)
{
    struct crash_account account = {.run = sweep_run_of(&test->sweep, finding->state)};
    AUTO(disk_state_free) struct disk_state state;
    plan_state(&test->plan, finding->origin, &state);
    size_t first = test->baseline.recording.first_op, length = disk_log_length(state.log);
    for (size_t i = state.after > first + CALLS_SHOWN ? state.after - CALLS_SHOWN : first;
         i < length && i < state.after + CALLS_SHOWN - 1; i++)
        VEC_PUSH(i < state.after ? &account.before : &account.after,
                 disk_op_describe(state.log, i));
    disk_state_losses(&state, &account.lost);
    account.is_whole = finding->is_whole && finding->finding.cause.symptom >= SAVES_LOSE_STATE;
    if (account.run->outcome.verdict == finding->verdict) {
        blame_lines(account.run->outcome.blame.details, &account.details);
        blame_lines(account.run->outcome.blame.parts, &account.parts);
    }
    if (finding->hash_seed)
        VEC_PUSH(&account.details, account.run->outcome.end.hash_seed
                                       ? xasprintf("it depends on the order of a set: saved with "
                                                   "PYTHONHASHSEED=%d, resumed with %d",
                                                   FIRST_HASH_SEED, finding->hash_seed)
                                       : xstrdup("it depends on the order of a set of objects, "
                                                 "which follows their addresses"));
    account.resume = describe_resume(test, finding, &account.run->outcome);
    if (finding->folder) {
        struct buffer replay = {0};
        buffer_printf(&replay, "sh ");
        shell_quote(&replay, finding->folder);
        buffer_printf(&replay, "/resume.sh");
        account.replay = buffer_take(&replay);
    }
    return account;
}

static void account_free(struct crash_account *account)
{
    strings_free(&account->before);
    strings_free(&account->after);
    strings_free(&account->lost);
    strings_free(&account->details);
    strings_free(&account->parts);
    free(account->resume);
    free(account->replay);
}

static void add_list(struct buffer *out, const char *label, const strings *list, size_t most)
{
    for (size_t i = 0; i < list->count && i < most; i++)
        report_rows(out, i == 0 ? label : "", list->items[i]);
    if (list->count > most)
        buffer_printf(out, "  %-8s and %zu more\n", "", list->count - most);
}

static void add_crash(const struct crashtest *test, const struct crash_account *account,
                      struct buffer *out)
{
    add_list(out, "after", &account->before, CALLS_SHOWN);
    buffer_printf(out, "  %-8s %s%s\n", "crash",
                  test->subject.options->model == DISK_KILL ? "the job is killed" : "power is lost",
                  account->before.count == 0  ? " before its first change"
                  : account->after.count == 0 ? " after its last change"
                                              : "");
    add_list(out, "before", &account->after, CALLS_SHOWN);
    add_list(out, "lost", &account->lost, MOST_LOSSES_SHOWN);
}

static char *evidence_of(struct crashtest *test, const struct crash_finding *finding)
{
    AUTO(account_free) struct crash_account account = describe(test, finding);
    const struct trial_outcome *outcome = &account.run->outcome;
    struct buffer out = {0};
    /* Where the saves name the cause, the calls around the crash would only mislead. */
    if (!account.is_whole)
        add_crash(test, &account, &out);
    report_lines(&account.details, 0, "  ", &out);
    bool ended_well = traced_end_is_success(&outcome->end);
    const char *doubt = account.run->flaky       ? " (once in two runs)"
                        : account.run->confirmed ? ""
                                                 : " (not confirmed)";
    if (!ended_well || *outcome->difference || account.details.count == 0 || *doubt)
        buffer_printf(&out, "  %-8s %s%s\n", "resume", account.resume, doubt);
    if (!ended_well || !account.is_whole)
        report_rows(&out, "stderr", outcome->stderr_excerpt);
    report_rows(&out, "fix", finding->finding.fix);
    report_rows(&out, "replay", account.replay ? account.replay : "");
    report_rows(&out, "scenario", finding->scenario ?: "");
    return buffer_take(&out);
}

static size_t operation_count(const struct crashtest *test)
{
    const struct recording *recording = &test->baseline.recording;
    return disk_log_length(recording->log) - recording->first_op;
}

/* If no state merges, and each resume takes as long as the whole run. */
static int64_t longest_ns(const struct crashtest *test)
{
    int64_t resumes = (int64_t)test->plan.states.count, most = test->subject.options->max_states;
    resumes = most && most < resumes ? most : resumes;
    return (2 + (resumes + test->jobs - 1) / test->jobs) * test->baseline.recording.end.duration_ns;
}

static void print_busiest(const struct crashtest *test)
{
    const struct recording *recording = &test->baseline.recording;
    AUTO_FREE size_t *counts = xcalloc(test->plan.paths.count, sizeof *counts);
    for (size_t i = recording->first_op; i < disk_log_length(recording->log); i++) {
        int path = plan_path_id(&test->plan, disk_log_op(recording->log, i)->path);
        if (path != NO_PATH)
            counts[path]++;
    }
    printf("States that differ only in files that a resume never reads will share one resume.\n"
           "The files with the most operations:\n");
    for (int shown = 0; shown < BUSIEST_SHOWN; shown++) {
        size_t most = 0;
        for (size_t path = 1; path < test->plan.paths.count; path++)
            most = counts[path] > counts[most] ? path : most;
        if (counts[most] > 0)
            printf("  %6zu  %s\n", counts[most], test->plan.paths.items[most].text);
        counts[most] = 0;
    }
}

char *crashtest_counts(const struct crashtest *test)
{
    const struct resume_sweep *sweep = &test->sweep;
    const struct crashtest_options *options = test->subject.options;
    struct buffer text = {0};
    buffer_printf(&text, "tried %zu of %zu crash states (%s%s) with %zu resume%s in %s",
                  sweep->judged, test->plan.states.count, options->quick ? "--quick" : "--disk ",
                  options->quick ? "" : disk_model_name(options->model), sweep->resumes,
                  plural(sweep->resumes), format_duration(test->duration_ns).text);
    if (sweep->explained > 0)
        buffer_printf(&text, "; findings explain %zu more", sweep->explained);
    live_add_counts(&test->live, &text);
    if (test->plan.unplanned_points > 0)
        buffer_printf(&text, "; %zu more crash point%s not listed", test->plan.unplanned_points,
                      plural(test->plan.unplanned_points));
    return buffer_take(&text);
}

static void print_conclusion(const struct crashtest *test)
{
    size_t count = crashtest_finding_count(test);
    AUTO_FREE char *counts = crashtest_counts(test);
    if (count > 0)
        printf("%sFAIL%s  %zu finding%s; %s\n", colour(stdout, COLOUR_BAD),
               colour(stdout, COLOUR_RESET), count, plural(count), counts);
    else if (crashtest_is_done(test) && !test->no_verdict)
        printf("%sPASS%s  %s\n", colour(stdout, COLOUR_GOOD), colour(stdout, COLOUR_RESET), counts);
    else
        printf("%sINCOMPLETE%s  no finding; %s\n", colour(stdout, COLOUR_WARNING),
               colour(stdout, COLOUR_RESET), counts);
}

/* NULL if none is compared. The caller frees it. */
static char *shown_result(const struct crashtest *test)
{
    const char *text = test->baseline.result.text;
    bool is_used = test->subject.options->dry_run || subject_names_result(&test->subject) ||
                   crash_reference_uses_result(&test->reference);
    return text && is_used ? result_summary(text) : NULL;
}

void crashtest_print_text(struct crashtest *test)
{
    printf("recorded %zu operation%s in %s", operation_count(test), plural(operation_count(test)),
           format_duration(test->baseline.recording.end.duration_ns).text);
    size_t saves = test->reference.places.count, parts = test->reference.saves.traits.count;
    if (saves > 0)
        printf(": %zu save%s of %zu part%s", saves, plural(saves), parts, plural(parts));
    AUTO_FREE char *result = shown_result(test);
    if (result)
        printf("; the result is \"%s\"", result);
    printf("\n\n");
    VEC_EACH (finding, &test->findings) {
        AUTO_FREE char *evidence = evidence_of(test, finding);
        AUTO_FREE char *label = xasprintf("%s, %zu state%s", verdict_name(finding->verdict),
                                          finding->state_count, plural(finding->state_count));
        finding_print("FAIL", &finding->finding, label, evidence);
    }
    live_print_findings(&test->live);
    if (test->subject.unchecked.count > 0) {
        printf("not checked:\n");
        VEC_EACH (note, &test->subject.unchecked)
            printf("  - %s\n", *note);
        printf("\n");
    }
    if (!test->subject.options->dry_run) {
        print_conclusion(test);
        return;
    }
    bool all_listed = test->plan.unplanned_points == 0;
    printf("%s%zu crash states (--disk %s); estimated time with -j%d%s: at most about %s\n",
           all_listed ? "" : "at least ", test->plan.states.count,
           disk_model_name(test->subject.options->model), test->jobs,
           all_listed ? "" : " for those", format_duration(longest_ns(test)).text);
    print_busiest(test);
}

static json_t *json_step(bool known, double step)
{
    if (!known)
        return json_null();
    return step < 0x1p53 && step == (double)(json_int_t)step ? json_integer((json_int_t)step)
                                                             : json_real(step);
}

static json_t *json_finding(struct crashtest *test, const struct crash_finding *finding)
{
    AUTO(account_free) struct crash_account account = describe(test, finding);
    const struct trial_outcome *outcome = &account.run->outcome;
    double acknowledged = test->plan.points.items[finding->origin.point].acknowledged;
    /* clang-format off */
    json_t *object = json_pack(
        "{ss ss so ss so so so so sb sI so so so so so so so sb sb so so so sI sI}",
        "verdict", verdict_name(finding->verdict),
        "fault", test->subject.options->model == DISK_KILL ? "kill" : "power_loss",
        "cause", json_text(finding->finding.summary),
        "fix", finding->finding.fix,
        "details", json_texts(&account.details),
        "parts", json_texts(&account.parts),
        "save", json_step(account.details.count > 0 && outcome->blame.save > 0, outcome->blame.save),
        "resumed_from_save", json_step(outcome->by_restart || traced_end_is_success(&outcome->end),
                                       MAX(outcome->from_save, 0)),
        "second_resume", finding_is_by_restart(&test->sweep, finding),
        "states", (json_int_t)finding->state_count,
        "calls_before", json_texts(&account.before),
        "calls_after", json_texts(&account.after),
        "lost", json_texts(&account.lost),
        "resume", json_text(account.resume),
        "stderr", json_text(outcome->stderr_excerpt),
        "acknowledged", json_step(acknowledged != NO_SAVED_STEP, acknowledged),
        "resumed_from", json_step(outcome->said_resumed, outcome->said_step),
        "confirmed", account.run->confirmed,
        "flaky", account.run->flaky,
        "folder", json_text(finding->folder),
        "replay", json_text(account.replay),
        "scenario", json_text(finding->scenario),
        "explained", (json_int_t)finding->explained,
        "cases", (json_int_t)finding->case_count);
    /* clang-format on */
    return object;
}

void crashtest_print_json(struct crashtest *test)
{
    const struct resume_sweep *sweep = &test->sweep;
    json_t *found = json_array();
    VEC_EACH (finding, &test->findings)
        json_array_append_new(found, json_finding(test, finding));
    live_add_json(&test->live, found);
    AUTO_FREE char *result = shown_result(test);
    bool compared = !test->subject.options->no_compare && !test->subject.options->dry_run;
    /* clang-format off */
    json_print_report(json_pack(
        "{ss sI so sI sI sI so sI sI sI sb so so so si sf sf sf so so}",
        "disk", disk_model_name(test->subject.options->model),
        "operations", (json_int_t)operation_count(test),
        "saves", json_step(!test->subject.options->dry_run, (double)test->reference.places.count),
        "states", (json_int_t)test->plan.states.count,
        "tried", (json_int_t)sweep->judged,
        "explained", (json_int_t)sweep->explained,
        "faults", live_json_tallies(&test->live, test->subject.options),
        "runs", (json_int_t)sweep->resumes,
        "reruns", (json_int_t)sweep->reruns,
        "second_resumes", (json_int_t)sweep->restarts,
        "complete", crashtest_is_complete(test),
        "no_verdict", json_text(test->no_verdict),
        "result", json_text(result),
        "deterministic", compared ? json_boolean(test->is_deterministic) : json_null(),
        "jobs", test->jobs,
        "recording_seconds", to_seconds(test->baseline.recording.end.duration_ns),
        "estimated_seconds", to_seconds(longest_ns(test)),
        "seconds", to_seconds(test->duration_ns),
        "unchecked", json_texts(&test->subject.unchecked),
        "findings", found));
    /* clang-format on */
}

void crashtest_add_junit(struct crashtest *test, struct junit *junit)
{
    AUTO(buffer_free) struct buffer notes = {0};
    report_lines(&test->subject.unchecked, 0, "not checked: ", &notes);
    const char *output = buffer_text(&notes);
    VEC_EACH (finding, &test->findings) {
        AUTO_FREE char *evidence = evidence_of(test, finding);
        finding_add_junit(junit, verdict_name(finding->verdict), &finding->finding, evidence,
                          output);
    }
    live_add_junit(&test->live, junit, output);
    if (test->no_verdict)
        junit_add(junit, (struct junit_case){"the resumes can be judged", JUNIT_ERROR,
                                             "they cannot", test->no_verdict, output});
    else if (crashtest_finding_count(test) == 0 && !interrupted())
        junit_add(junit,
                  (struct junit_case){"no crash state that was tried fails", .output = output});
    junit->seconds = to_seconds(test->duration_ns);
}
