#include "sim/search/crashtest/unchecked.h"

#include "sim/base/interrupt.h"
#include "sim/base/text.h"

enum { NAMES_SHOWN = 3 };

void note_plan(struct subject *subject, const struct plan *listed)
{
    if (listed->unplanned_points > 0)
        subject_note(subject, "the states of %zu of %zu crash points were not listed: %s",
                     listed->unplanned_points, listed->point_count,
                     interrupted()                  ? "the test was interrupted"
                     : subject->options->dry_run    ? "a test lists them as it goes"
                     : subject->options->max_states ? "--max-states or --budget ran out"
                                                    : "--budget ran out");
    if (listed->skipped_points > 0)
        subject_note(subject,
                     "%zu crash points in the middle of long runs of writes to one file were left "
                     "out; --exhaustive takes them",
                     listed->skipped_points);
    if (listed->bounded_points > 0)
        subject_note(subject,
                     "at %zu of %zu crash points, losses combine in over %zu ways; there, each "
                     "single loss, all of them, all but each one and a sample of the rest were "
                     "taken. --ignore for logs lessens this",
                     listed->bounded_points, listed->points.count, listed->limit);
}

static void note_untried(struct subject *subject, const struct resume_sweep *sweep)
{
    const struct crashtest_options *options = subject->options;
    size_t untried = sweep->plan->states.count - sweep->judged - sweep->explained;
    if (untried > 0)
        subject_note(
            subject, "%zu of %zu states were not tried: %s", untried, sweep->plan->states.count,
            interrupted()                          ? "the test was interrupted"
            : options->fail_fast && sweep->failing ? "--fail-fast stopped the test"
            : options->quick          ? "a kill within a save shows only without --quick"
            : sweep->owed.misfit      ? "a pattern could not be applied"
            : sweep->only_whole_saves ? "a kill within a save shows only with --faults kill"
                                      : "--max-states or --budget ran out");
    if (sweep->withdrawn > 0)
        subject_note(subject, "some resumes failed beside others but not alone, and were repeated "
                              "one at a time; do they share a port (see {port}), a file or a GPU?");
    if (options->model == DISK_KILL)
        subject_note(subject, "power loss: a missing fsync shows only with --disk ext4 or posix");
    if (!options->saved_regex)
        subject_note(subject,
                     "lost_work: a save that is reported before it is %s shows only with --saved",
                     options->model == DISK_KILL ? "whole" : "durable, or never becomes so,");
    if (!options->resume)
        subject_note(subject, "a resume on another number of ranks or servers: give its command "
                              "with --resume");
}

void note_faults_left_out(struct subject *subject)
{
    static const char *const examples[TRY_WARM_START] = {
        [TRY_KILL] = "the death of one process",
        [TRY_SIGTERM] = "preemption",
        [TRY_DISK_FULL] = "a full disk",
        [TRY_CROSS_DEVICE] = "TMPDIR on another file system",
        [TRY_IO_ERROR] = "a read or write that fails",
        [TRY_SLOW_IO] = "saves that overlap",
        [TRY_DAMAGE] = "a missing, stale or corrupt file",
        [TRY_MOVE] = "a folder that is moved, or has a relative path"};
    const struct crashtest_options *options = subject->options;
    for (int fault = 0; fault < TRY_WARM_START; fault++)
        if (!(options->faults >> fault & 1))
            subject_note(subject, "%s: add --faults %s%s", examples[fault],
                         tried_fault_names[fault],
                         options->quick && (fault == TRY_DISK_FULL || fault == TRY_SLOW_IO)
                             ? ", without --quick"
                             : "");
    if (options->quick && options->faults & ~(1U << TRY_KILL))
        subject_note(subject, "faults that strike within a save show only without --quick");
    if (!options->warm)
        subject_note(subject, "a warm start: give its command with --warm");
    if (options->dry_run && (options->warm || options->faults & ~(1U << TRY_KILL)))
        subject_note(subject,
                     "the estimate is for crash states. Each other fault adds about two runs "
                     "for each kind of operation in a save");
}

static bool finding_covers(const struct crashtest *test)
{
    VEC_EACH (finding, &test->findings)
        if (finding->verdict == VERDICT_DIVERGED || finding_is_by_restart(&test->sweep, finding))
            return true;
    return false;
}

static void note_runs(struct crashtest *test)
{
    struct subject *subject = &test->subject;
    const char *ignored = NULL, *leftover = NULL, *harmless = NULL, *line = NULL, *output = NULL;
    size_t extra = 0;
    VEC_EACH (run, &test->sweep.runs) {
        const struct trial_outcome *outcome = &run->outcome;
        ignored = *outcome->read_ignored ? outcome->read_ignored : ignored;
        leftover = *outcome->read_leftover ? outcome->read_leftover : leftover;
        if (!harmless && outcome->verdict == VERDICT_CLEAN && *outcome->harmless_detail)
            harmless = outcome->harmless_detail;
        line = line ?: *outcome->harmless_line ? outcome->harmless_line : NULL;
        if (!output && outcome->verdict == VERDICT_CLEAN && *outcome->other_output)
            output = outcome->other_output;
        extra += outcome->verdict == VERDICT_CLEAN && outcome->extra_saves > 0;
    }
    if (ignored)
        subject_note(subject, "a resume reads %s, but --ignore kept it from damage", ignored);
    if (leftover)
        subject_note(subject,
                     "a resume reads %s, which an earlier run wrote outside {dir}, where no crash "
                     "is modelled. Unless it is a mere cache, move it into {dir}",
                     leftover);
    if (extra > 0)
        subject_note(subject, "diverged: some resumes made saves that the uninterrupted run does "
                              "not make, and those were not compared");
    if (line) {
        AUTO_FREE char *safe = printable(line);
        subject_note(subject,
                     "diverged: a resume saved the same trained values, but ended with %s. "
                     "If that must not depend on where a run began, name it with --result-regex",
                     safe);
    }
    if (output && !finding_covers(test)) {
        AUTO_FREE char *safe = printable(output);
        subject_note(subject,
                     "diverged: after a resume, %s. It is in no save; if it is a result, name its "
                     "file with --result",
                     safe);
    }
    if (harmless && !finding_covers(test)) {
        char *safe = printable(harmless);
        subject_note(subject,
                     "a resumed run's save differs in a way that changed no trained value in this "
                     "short run: %s. If that is meant, waive it with --ignore-part",
                     safe);
        free(safe);
    }
}

/* As in "a, b, c and 4 more". NULL if no part is unstable. The caller frees it. */
static char *unstable_parts(const struct save_reference *reference, bool only_trained)
{
    struct buffer names = {0};
    size_t count = 0;
    VEC_EACH (traits, &reference->traits)
        if (traits->is_unstable && !traits->is_waived && (traits->is_trained || !only_trained) &&
            count++ < NAMES_SHOWN)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", traits->name);
    if (count > NAMES_SHOWN)
        buffer_printf(&names, " and %zu more", count - NAMES_SHOWN);
    char *safe = count ? printable(names.data) : NULL;
    buffer_free(&names);
    return safe;
}

static void note_parts(struct subject *subject, const struct save_reference *reference)
{
    char *unstable = unstable_parts(reference, false);
    if (subject->options->no_compare)
        subject_note(subject, "diverged: trained values and results were not compared, only "
                              "counters and generators (--no-compare)");
    else if (unstable)
        subject_note(subject,
                     "diverged: two uninterrupted runs disagree on %s, so that was left out",
                     unstable);
    free(unstable);
    VEC_EACH (glob, &subject->options->ignore_parts) {
        size_t count = 0;
        VEC_EACH (traits, &reference->traits)
            count += part_name_matches(*glob, traits->name);
        subject_note(subject, "--ignore-part '%s' waives %zu of the %zu parts of a save", *glob,
                     count, reference->traits.count);
    }
}

static void note_result(struct subject *subject, const struct crash_reference *reference)
{
    const char *text = reference->baseline->result.text;
    bool is_named = subject_names_result(subject);
    if (!text || (!is_named && (crash_reference_uses_result(reference) || !text_is_telling(text))))
        return;
    char *shown = result_summary(text);
    if (!is_named)
        subject_note(subject,
                     "diverged: the last line %s, so it was not used; pick a result from it with "
                     "--result-regex",
                     reference->unsteady_result ? "differs between two uninterrupted runs"
                                                : "holds a time");
    else if (reference->unsteady_result)
        subject_note(subject, "diverged: two uninterrupted runs differ; the second gave %s",
                     reference->unsteady_result);
    else if (!text_is_telling(text) && !reference->baseline->result.value.parts.count)
        subject_note(subject,
                     "diverged: the result \"%s\" holds a NaN, or no fraction or checksum, so a "
                     "wrong resume would probably give it too",
                     shown);
    free(shown);
}

/* Whether the result could stand for the weights. An unnamed line must earn that. */
static bool result_tells(const struct crash_reference *reference)
{
    const struct run_result *result = &reference->baseline->result;
    if (!crash_reference_uses_result(reference))
        return false;
    if (subject_names_result(reference->subject))
        return result->value.parts.count > 0 || text_is_telling(result->text);
    VEC_EACH (traits, &reference->saves.traits)
        if (traits->is_trained && traits->is_unstable && traits->kind == SAVED_FLOATS)
            return false;
    return save_reference_line_tells(&reference->saves, result->text);
}

static char *check_resumed_pattern(struct crashtest *test)
{
    const struct crashtest_options *options = test->subject.options;
    bool said = false, resumed = false;
    VEC_EACH (run, &test->sweep.runs) {
        bool has_steps_left = run->outcome.from_save < (int)test->reference.places.count;
        said |= run->outcome.said_resumed;
        resumed |=
            run->outcome.from_save > 0 && (has_steps_left || test->reference.places.count == 1);
    }
    if (options->resumed_regex && resumed && !said)
        return xasprintf("--resumed '%s' matches nothing that any resume printed",
                         options->resumed_regex);
    if (options->resumed_regex && options->saved_regex && said && !test->sweep.owed.trusts_steps)
        subject_note(&test->subject, "--saved and --resumed seem to count differently, so their "
                                     "numbers were not held against each other");
    return NULL;
}

static char *why_no_verdict(struct crashtest *test, bool compared)
{
    const struct crash_reference *reference = &test->reference;
    if (test->subject.options->no_compare)
        return NULL;
    if (reference->unsteady_result && subject_names_result(&test->subject))
        return xstrdup("two uninterrupted runs differ in the result that you named\n  seed the "
                       "command, choose a steadier result, allow a --tolerance, or --ignore-part");
    if (compared)
        return NULL;
    if (!test->is_deterministic) {
        char *parts = unstable_parts(&reference->saves, true);
        char *text = xasprintf("two uninterrupted runs differ, in %s, so only counters and "
                               "generators were compared\n  seed the command, allow a --tolerance, "
                               "name a steady --result, or waive this with --no-compare",
                               parts ?: "how often they save");
        free(parts);
        return text;
    }
    if (!sweep_tried_whole_saves(&test->sweep))
        return NULL;
    return xasprintf("nothing that depends on the weights was compared: %s\n  %s, or name a result "
                     "with --result, --result-regex or --result-cmd",
                     reference->places.count < 2 ? "the command saves only once"
                     : save_reference_has_weights(&reference->saves)
                         ? "no resume saved a trained value that is compared"
                         : "no trained value was found in the saves, only what may be counters, "
                           "rates and generators",
                     reference->places.count < 2 ? "make it save two or three times"
                     : test->subject.options->ignore_parts.count
                         ? "narrow --ignore-part"
                         : "save the weights in {dir}, under a name such as model or weights");
}

void note_unchecked(struct crashtest *test)
{
    struct subject *subject = &test->subject;
    const struct crash_reference *reference = &test->reference;
    if (!test->sweep.only_whole_saves)
        note_plan(subject, &test->plan);
    note_parts(subject, &reference->saves);
    note_result(subject, reference);
    note_runs(test);
    if (reference->cleaned_up_after != SIZE_MAX)
        subject_note(subject, "lost_work: the command removes its saves when it is done, so a run "
                              "on the finished folder may start over");
    bool compared = false, tells = result_tells(reference);
    VEC_EACH (run, &test->sweep.runs)
        compared |= run->outcome.compared_saves || (tells && run->outcome.compared_result);
    test->is_deterministic = !(reference->unsteady_result && subject_names_result(subject)) &&
                             (compared || (save_reference_is_deterministic(&reference->saves) &&
                                           reference->saves.count_is_stable));
    const char *misfit = test->sweep.owed.misfit;
    test->no_verdict = misfit ? xstrdup(misfit) : check_resumed_pattern(test);
    if (test->no_verdict && test->findings.count > 0)
        subject_note(subject, "%s", test->no_verdict);
    if (!test->no_verdict)
        test->no_verdict = why_no_verdict(test, compared);
    if (test->findings.count > 0 || interrupted()) {
        free(test->no_verdict);
        test->no_verdict = NULL;
    }
    note_untried(subject, &test->sweep);
}
