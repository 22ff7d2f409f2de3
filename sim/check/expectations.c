#include "sim/check/expectations.h"

#include <inttypes.h>

#include "sim/base/fs.h"
#include "sim/history/real_run.h"

static void add_number(struct buffer *text, int64_t number)
{
    if (number == CKPTSIM_NONE)
        buffer_printf(text, "null");
    else
        buffer_printf(text, "%" PRId64, number);
}

static void compare_number(strings *unmet, const char *key, int64_t expected, int64_t actual)
{
    if (expected == UNCHECKED || expected == actual)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s is ", key);
    add_number(&text, actual);
    buffer_printf(&text, ", but ");
    add_number(&text, expected);
    buffer_printf(&text, " was expected");
    VEC_PUSH(unmet, buffer_take(&text));
}

static void compare_versions(const struct expect *expect, const struct model *model,
                             const struct launch_result *last, strings *unmet)
{
    VEC_EACH (expected, &expect->start_versions) {
        size_t before = unmet->count;
        for (size_t i = 0; i < model->params.count && unmet->count == before; i++) {
            const char *name = model->params.items[i].name;
            AUTO_FREE char *key = xasprintf("the start version of %s", name);
            if (!expected->name || strcmp(expected->name, name) == 0)
                compare_number(unmet, key, expected->version,
                               last->start_versions ? last->start_versions[i] : CKPTSIM_NONE);
        }
    }
}

static char *format_steps(const int64_t *steps, size_t count)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%" PRId64, i ? ", " : "", steps[i]);
    return buffer_take(&text);
}

static void compare_steps(strings *unmet, const char *what, const struct expected_steps *wanted,
                          const int64_t *steps, size_t count)
{
    AUTO_FREE char *expected = format_steps(wanted->steps.items, wanted->steps.count);
    AUTO_FREE char *actual = format_steps(steps, count);
    if (wanted->given && strcmp(expected, actual) != 0)
        VEC_PUSH(unmet, xasprintf("%s are [%s], but [%s] were expected", what, actual, expected));
}

/* A real job's warnings and errors are whatever it prints. */
static bool has_printed(const struct real_launch *launch, const char *part, bool only_if_failed)
{
    VEC_EACH (process, &launch->processes)
        for (size_t i = 0; i < COUNT_OF(process->output_paths); i++) {
            AUTO(buffer_free) struct buffer text = {0};
            struct error unread; /* what cannot be read leaves the expectation unmet */
            if ((!only_if_failed || (process->end == PROCESS_EXITED && process->status != 0)) &&
                process->output_paths[i] &&
                fs_read(process->output_paths[i], SIZE_MAX - 1, &text, &unread) == 0 &&
                memmem(buffer_text(&text), text.size, part, strlen(part)))
                return true;
        }
    return false;
}

static bool error_includes(const struct run *run, const struct launch_result *last,
                           const char *part)
{
    return last->error &&
           (strstr(last->error, part) ||
            (run->real &&
             has_printed(&run->real->launches.items[run->launches.count - 1], part, true)));
}

static bool is_unjudged(const struct verdict *verdict, enum invariant invariant)
{
    VEC_EACH (gap, &verdict->unjudged)
        if (gap->invariant == invariant)
            return true;
    return false;
}

static bool was_warned(const struct run *run, const struct verdict *verdict, const char *part)
{
    for (size_t i = 0; run->real && i < run->real->launches.count; i++)
        if (has_printed(&run->real->launches.items[i], part, false))
            return true;
    VEC_EACH (launch, &verdict->launches)
        VEC_EACH (warning, &launch->warnings)
            if (strstr(*warning, part))
                return true;
    return false;
}

/* Where the last launch began and ended. */
static void compare_course(const struct run *run, const struct launch_result *last, strings *unmet)
{
    const struct expect *expect = &run->scenario->expect;
    compare_number(unmet, "resumed_from_save", expect->resumed_from_save, last->resumed_from_save);
    compare_number(unmet, "resumed_from", expect->resumed_from, last->resumed_from);
    compare_number(unmet, "start_step", expect->start_step, last->start_step);
    compare_number(unmet, "end_step", expect->end_step, last->end_step);
    compare_versions(expect, &run_job(run, (int)run->launches.count - 1)->model, last, unmet);
    const struct launch_end *end = &run->launches.items[run->launches.count - 1];
    compare_steps(unmet, "checkpoints", &expect->checkpoints, end->checkpoints.items,
                  end->checkpoints.count);
    compare_steps(unmet, "the steps evaluated", &expect->evaluated, last->evaluated.items,
                  last->evaluated.count);
}

void expectations_compare(const struct run *run, struct verdict *verdict)
{
    const struct expect *expect = &run->scenario->expect;
    const struct launch_result *last = verdict_last(verdict);
    strings *unmet = &verdict->unmet;
    VEC_EACH (end, &run->launches)
        VEC_EACH (unfired, &end->unfired)
            VEC_PUSH(unmet, xstrdup(unfired->sentence));
    /* A launch that may refuse and does is held to nothing that only a start could give. */
    bool is_excused = last->refused && expect->outcome == OUTCOME_COMPLETED;
    /* A real job's error is long, and its finding has it already. */
    const char *error = last->error;
    VEC_EACH (violation, &verdict->violations)
        if (run->real && violation->cause.invariant == INVARIANT_RECOVERS &&
            (size_t)violation->launch + 1 == run->launches.count)
            error = NULL;
    if (last->outcome != expect->outcome && !is_excused)
        VEC_PUSH(unmet, xasprintf("the outcome is %s, but %s was expected%s%s",
                                  outcome_names[last->outcome], outcome_names[expect->outcome],
                                  error ? ": " : "", error ?: ""));
    if (run->real && last->outcome == OUTCOME_FAILED && expect->outcome == OUTCOME_COMPLETED &&
        !is_excused && run->real->launches.items[run->launches.count - 1].fired.count > 0)
        VEC_PUSH(unmet, xstrdup("to let the fault stop the job, add a launch after this one"));
    bool surprise = false;
    for (enum invariant invariant = 0; invariant < INVARIANT_COUNT; invariant++) {
        bool violated = verdict->violated >> invariant & 1;
        surprise |= violated && !violation_is_expected(expect, invariant);
        if (!violated && expect->violations >> invariant & 1)
            VEC_PUSH(unmet,
                     xasprintf("%s %s, but a violation was expected", invariant_name(invariant),
                               run->real && is_unjudged(verdict, invariant) ? "was not judged"
                                                                            : "holds"));
    }
    if (!is_excused)
        compare_course(run, last, unmet);
    VEC_EACH (part, &expect->warnings_include)
        if (!was_warned(run, verdict, *part))
            VEC_PUSH(unmet, xasprintf("no warning includes '%s'", *part));
    if (expect->error_includes && !error_includes(run, last, expect->error_includes))
        VEC_PUSH(unmet, xasprintf("the error does not include '%s'; it is: %s",
                                  expect->error_includes, last->error ? last->error : "none"));
    verdict->pass = !surprise && unmet->count == 0;
}
