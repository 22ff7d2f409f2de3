#include "sim/report/live_report.h"

#include "sim/base/encode.h"
#include "sim/report/finding_report.h"

static struct finding finding_of(const struct live_finding *found)
{
    const struct trial_blame *blame = &found->outcome.blame;
    struct finding finding = {blame->cause, .fix = blame->fix};
    finding.summary =
        xasprintf("under %s, %s", tried_fault_names[found->shown_by.fault], blame->summary);
    blame_lines(blame->details, &finding.details);
    VEC_EACH (what, &found->other_damage)
        VEC_PUSH(&finding.details, xasprintf("the verdict is the same if %s", *what));
    blame_lines(blame->parts, &finding.parts);
    return finding;
}

/* NULL if it has no scenario. The caller frees it. */
static char *replay_of(const struct live_finding *found)
{
    if (!found->scenario)
        return NULL;
    struct buffer replay = {0};
    buffer_printf(&replay, "ckptsim run ");
    shell_quote(&replay, found->scenario);
    return buffer_take(&replay);
}

static char *evidence_of(const struct live_finding *found, const struct finding *finding)
{
    struct buffer out = {0};
    AUTO_FREE char *replay = replay_of(found);
    AUTO_FREE char *what = xasprintf("%s%s", found->shown_by.what,
                                     found->flaky ? " (it failed once in two runs)" : "");
    report_rows(&out, "fault", what);
    report_lines(&finding->details, 0, "  ", &out);
    report_rows(&out, "fix", finding->fix ?: "");
    report_rows(&out, "replay", replay ?: "");
    return buffer_take(&out);
}

void live_print_findings(const struct live_sweep *live)
{
    VEC_EACH (found, &live->findings) {
        AUTO(finding_free) struct finding finding = finding_of(found);
        AUTO_FREE char *evidence = evidence_of(found, &finding);
        AUTO_FREE char *label = xasprintf("%s, %zu case%s", live_verdict_name(found),
                                          found->case_count, plural(found->case_count));
        finding_print("FAIL", &finding, label, evidence);
    }
}

void live_add_counts(const struct live_sweep *live, struct buffer *out)
{
    const char *separator = "; cases tried:";
    for (int fault = 0; fault < TRIED_FAULTS; fault++) {
        const struct fault_tally *tally = &live->tallies[fault];
        if (tally->cases == 0)
            continue;
        buffer_printf(out, "%s %s %zu", separator, tried_fault_names[fault], tally->tried);
        if (tally->tried < tally->cases)
            buffer_printf(out, " of %zu", tally->cases);
        separator = ",";
    }
}

void live_add_json(const struct live_sweep *live, json_t *findings)
{
    VEC_EACH (found, &live->findings) {
        AUTO(finding_free) struct finding finding = finding_of(found);
        AUTO_FREE char *replay = replay_of(found);
        const struct case_outcome *outcome = &found->outcome;
        /* clang-format off */
        json_array_append_new(findings, json_pack(
            "{ss ss so ss so so so so sb si s[] s[] s[] so ss sn sn sb sb so so so si sI so}",
            "verdict", live_verdict_name(found),
            "fault", tried_fault_names[found->shown_by.fault],
            "cause", json_text(finding.summary),
            "fix", finding.fix ?: "",
            "details", json_texts(&finding.details),
            "parts", json_texts(&finding.parts),
            "save", outcome->blame.save > 0 ? json_integer(outcome->blame.save) : json_null(),
            "resumed_from_save", outcome->resumed_from < 0 ? json_null() : json_integer(outcome->resumed_from),
            "second_resume", finding.cause.symptom == SAVES_MISLEAD_NEXT_RESUME,
            "states", 0,
            "calls_before", "calls_after", "lost",
            "resume", json_text(outcome->blame.summary),
            "stderr", "",
            "acknowledged", "resumed_from",
            "confirmed", found->confirmed,
            "flaky", found->flaky,
            "folder", json_text(found->folder),
            "replay", json_text(replay),
            "scenario", json_text(found->scenario),
            "explained", 0,
            "cases", (json_int_t)found->case_count,
            "case", json_text(found->shown_by.what)));
        /* clang-format on */
    }
}

json_t *live_json_tallies(const struct live_sweep *live, const struct crashtest_options *options)
{
    json_t *tallies = json_object();
    for (int fault = 0; fault < TRIED_FAULTS; fault++) {
        const struct fault_tally *tally = &live->tallies[fault];
        if (fault == TRY_WARM_START ? options->warm != NULL : options->faults >> fault & 1)
            json_object_set_new(tallies, tried_fault_names[fault],
                                json_pack("{sI sI sI sI}", "cases", (json_int_t)tally->cases,
                                          "tried", (json_int_t)tally->tried, "explained",
                                          (json_int_t)tally->explained, "unfired",
                                          (json_int_t)tally->unfired));
    }
    return tallies;
}

void live_add_junit(const struct live_sweep *live, struct junit *junit, const char *output)
{
    VEC_EACH (found, &live->findings) {
        AUTO(finding_free) struct finding finding = finding_of(found);
        AUTO_FREE char *evidence = evidence_of(found, &finding);
        finding_add_junit(junit, live_verdict_name(found), &finding, evidence, output);
    }
}
