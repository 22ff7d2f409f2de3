#include <inttypes.h>
#include <math.h>

#include "runtime/base/allocator.h"
#include "sim/base/parse.h"
#include "sim/report/finding_report.h"
#include "sim/report/run_report.h"

/* Unexpected ones come first; among them a hang, which is what a user would have noticed. */
static int urgency(const struct run *run, const struct finding *violation)
{
    return 2 * !violation_is_expected(&run->scenario->expect, violation->cause.invariant) +
           (violation->cause.invariant == INVARIANT_PROGRESS);
}

/* A real job's error has its last lines in it. */
static void add_indented(const char *label, const char *text, const char *indent,
                         struct buffer *out)
{
    for (const char *prefix = label; *text; prefix = indent) {
        int length = (int)strcspn(text, "\n");
        buffer_printf(out, "%s%.*s\n", prefix, length, text);
        text += length + (text[length] != '\0');
    }
}

/* The violation that the headline states, or NULL. */
static const struct finding *leading(const struct run *run, const struct verdict *verdict)
{
    const struct finding *first = NULL;
    VEC_EACH (violation, &verdict->violations)
        if (!first || urgency(run, violation) > urgency(run, first))
            first = violation;
    return first && (verdict->pass || urgency(run, first) >= 2) ? first : NULL;
}

static void describe_real_launch(const struct launch_result *launch, struct buffer *out)
{
    static const char *const endings[] = {"completes", "is killed", "hangs", "fails"};
    if (launch->resumed_label)
        buffer_printf(out, "resumes from save %" PRId64 " (%s) and ", launch->resumed_from_save,
                      launch->resumed_label);
    else if (launch->knows_start)
        buffer_printf(out, "starts %s and ", launch->start == CKPTSIM_WARM ? "warm" : "fresh");
    buffer_printf(out, "%s", endings[launch->outcome]);
}

static void describe_launch(const struct run *run, const struct launch_result *launch,
                            struct buffer *out)
{
    if (launch->refused) {
        buffer_printf(out, "refuses to start, and changes nothing");
        return;
    }
    if (run->real) {
        describe_real_launch(launch, out);
        return;
    }
    static const char *const endings[] = {"completes at", "is killed at", "hangs at", "fails at"};
    if (!launch->start_versions) {
        buffer_printf(out, "%s the start", endings[launch->outcome]);
        return;
    }
    if (launch->start == CKPTSIM_RESUME)
        buffer_printf(out, "resumes from %" PRId64, launch->resumed_from);
    else
        buffer_printf(out, "starts %s at step %" PRId64,
                      launch->start == CKPTSIM_WARM ? "warm" : "fresh", launch->start_step);
    if (launch->rollbacks > 0)
        buffer_printf(out, ", rolls back %" PRId64 " time%s", launch->rollbacks,
                      launch->rollbacks > 1 ? "s" : "");
    buffer_printf(out, " and %s step %" PRId64, endings[launch->outcome], launch->end_step);
}

void report_headline(const struct run *run, const struct verdict *verdict, struct buffer *out)
{
    const struct finding *violation = leading(run, verdict);
    if (violation) {
        buffer_printf(out, "%s", verdict->pass ? "as expected, " : "");
        finding_title(violation, NULL, out);
    } else if (!verdict->pass) {
        const char *first = verdict->unmet.items[0];
        buffer_printf(out, "%.*s", (int)strcspn(first, "\n"), first);
    } else {
        buffer_printf(out, "launch %zu ", verdict->launches.count);
        describe_launch(run, verdict_last(verdict), out);
    }
}

void report_findings(const struct run *run, const struct verdict *verdict, struct buffer *out)
{
    const struct finding *first = leading(run, verdict);
    if (first) {
        report_lines(&first->details, 0, "  ", out);
        report_lines(&first->evidence, 0, "  ", out);
        if (first->fix)
            buffer_printf(out, "  fix: %s\n", first->fix);
    }
    VEC_EACH (violation, &verdict->violations) {
        if (violation == first)
            continue;
        buffer_printf(out, "  also: ");
        finding_title(violation, NULL, out);
        buffer_printf(out, "\n");
        report_lines(&violation->details, 0, "    ", out);
    }
    for (size_t i = 0; i < verdict->unmet.count; i++) {
        const char *text = verdict->unmet.items[i];
        /* The headline has the first line. */
        if (i == 0 && !first)
            add_indented("    ", strchr(text, '\n') ? strchr(text, '\n') + 1 : "", "    ", out);
        else
            add_indented("  ", text, "    ", out);
    }
}

void report_caveats(const struct verdict *verdict, bool with_warnings, strings *lines)
{
    VEC_EACH (gap, &verdict->unjudged) {
        AUTO(buffer_free) struct buffer names = {0};
        const struct unjudged *first = NULL;
        VEC_EACH (other, &verdict->unjudged) {
            if (other->launch != gap->launch || other->why != gap->why)
                continue;
            first = first ?: other;
            buffer_printf(&names, "%s, ", unjudged_name(other->invariant));
        }
        if (gap == first)
            VEC_PUSH(lines, xasprintf("not judged: %sin launch %d: %s", names.data, gap->launch + 1,
                                      obstacle_texts[gap->why]));
    }
    for (size_t i = 0; with_warnings && i < verdict->launches.count; i++)
        VEC_EACH (warning, &verdict->launches.items[i].warnings)
            VEC_PUSH(lines, xasprintf("warning: launch %zu: %s", i + 1, *warning));
}

void report_memory(const struct run *run, struct buffer *out)
{
    const struct launch_end *end = &run->launches.items[run->launches.count - 1];
    if (end->memory.count == 0)
        return;
    buffer_printf(out, "  peak memory (allocator: %s):\n", allocator_name());
    for (size_t role = 0; role < end->memory.count; role++) {
        const struct role_memory *memory = &end->memory.items[role];
        buffer_printf(out, "    %-10s %10s resident",
                      role_name(&run_job(run, (int)run->launches.count - 1)->cluster, role).text,
                      format_size(memory->resident).text);
        if (memory->heap >= 0)
            buffer_printf(out, ", %s on the heap", format_size(memory->heap).text);
        buffer_printf(out, "\n");
    }
}

static void add_numbers(const char *label, const int64_t *numbers, size_t count, const char *none,
                        struct buffer *out)
{
    buffer_printf(out, "; %s:", label);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, " %" PRId64, numbers[i]);
    if (count == 0)
        buffer_printf(out, " %s", none);
}

void report_launches(const struct run *run, const struct verdict *verdict, struct buffer *out)
{
    for (size_t i = 0; i < verdict->launches.count; i++) {
        const struct launch_result *launch = &verdict->launches.items[i];
        const struct launch_end *end = &run->launches.items[i];
        buffer_printf(out, "  launch %zu ", i + 1);
        describe_launch(run, launch, out);
        if (!isnan(launch->first_loss))
            buffer_printf(out, "; loss %.3f to %.3f", launch->first_loss, launch->last_loss);
        if (run->real)
            add_numbers("whole saves", launch->saves.items, launch->saves.count, "none", out);
        else
            add_numbers("on disk", end->checkpoints.items, end->checkpoints.count, "nothing", out);
        if (launch->bytes_moved > 0)
            buffer_printf(out, "; %s of state moved between hosts",
                          format_size(launch->bytes_moved).text);
        buffer_printf(out, "\n");
        report_lines(&launch->warnings, 0, "    warning: ", out);
        if (launch->error)
            add_indented("    error: ", launch->error, "      ", out);
    }
}
