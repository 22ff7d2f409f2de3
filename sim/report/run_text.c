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

/* The violation that the headline states, or NULL. */
static const struct finding *leading(const struct run *run, const struct verdict *verdict)
{
    const struct finding *first = NULL;
    VEC_EACH (violation, &verdict->violations)
        if (!first || urgency(run, violation) > urgency(run, first))
            first = violation;
    return first && (verdict->pass || urgency(run, first) >= 2) ? first : NULL;
}

static void describe_launch(const struct launch_result *launch, struct buffer *out)
{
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
        buffer_printf(out, "%s", verdict->unmet.items[0]);
    } else {
        buffer_printf(out, "launch %zu ", verdict->launches.count);
        describe_launch(verdict_last(verdict), out);
    }
}

void report_findings(const struct run *run, const struct verdict *verdict, struct buffer *out)
{
    const struct finding *first = leading(run, verdict);
    if (first) {
        report_lines(&first->details, 0, "  ", out);
        report_lines(&first->evidence, 0, "  ", out);
    }
    VEC_EACH (violation, &verdict->violations) {
        if (violation == first)
            continue;
        buffer_printf(out, "  also: ");
        finding_title(violation, NULL, out);
        buffer_printf(out, "\n");
        report_lines(&violation->details, 0, "    ", out);
    }
    report_lines(&verdict->unmet, !first, "  ", out);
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

void report_launches(const struct run *run, const struct verdict *verdict, struct buffer *out)
{
    for (size_t i = 0; i < verdict->launches.count; i++) {
        const struct launch_result *launch = &verdict->launches.items[i];
        const struct launch_end *end = &run->launches.items[i];
        buffer_printf(out, "  launch %zu ", i + 1);
        describe_launch(launch, out);
        if (!isnan(launch->first_loss))
            buffer_printf(out, "; loss %.3f to %.3f", launch->first_loss, launch->last_loss);
        buffer_printf(out, "; on disk:%s", end->checkpoints.count ? "" : " nothing");
        VEC_EACH (step, &end->checkpoints)
            buffer_printf(out, " %" PRId64, *step);
        if (launch->bytes_moved > 0)
            buffer_printf(out, "; %s of state moved between hosts",
                          format_size(launch->bytes_moved).text);
        buffer_printf(out, "\n");
        report_lines(&launch->warnings, 0, "    warning: ", out);
        if (launch->error)
            buffer_printf(out, "    error: %s\n", launch->error);
    }
}
