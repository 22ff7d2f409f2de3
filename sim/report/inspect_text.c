#include <inttypes.h>

#include "sim/base/parse.h"
#include "sim/base/terminal.h"
#include "sim/report/inspect_report.h"

#define MAX_PROBLEMS_SHOWN 12
#define MAX_SHOWN_ELEMENTS 4
#define MAX_COLUMN 72

/* For anything with a name from the folder in it, which could hold a terminal's escape codes. */
PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
    char line[8192];
    FORMAT_INTO(line, format);
    AUTO_FREE char *safe = printable(line);
    puts(safe);
}

static int widen(int width, const char *text)
{
    size_t length = strnlen(text, MAX_COLUMN);
    return (int)length > width ? (int)length : width;
}

static void print_problems(const problem_list *list, const char *lead, enum colour shade)
{
    fputs(list->count ? colour(stdout, shade) : "", stdout);
    for (size_t i = 0; i < list->count && i < MAX_PROBLEMS_SHOWN; i++)
        print_line("%s%s %s", lead, list->items[i].file, list->items[i].summary);
    if (list->count > MAX_PROBLEMS_SHOWN)
        printf("%sand %zu more, which --json lists\n", lead, list->count - MAX_PROBLEMS_SHOWN);
    fputs(list->count ? colour(stdout, COLOUR_RESET) : "", stdout);
}

bool small_value(const struct survey *survey, const struct part *part, struct part_value *value)
{
    struct folder *folder = (struct folder *)&survey->folder; /* reading counts its progress */
    struct error ignored; /* the checkpoint's problems report damage */
    uint64_t count;
    if (part->kind == PART_BYTES ||
        (part->kind == PART_TENSOR &&
         (count_elements(part->shape.items, part->shape.count, &count) < 0 ||
          count > MAX_SHOWN_ELEMENTS)))
        return false;
    return part_evaluate(folder, part, value, &ignored) == 0 &&
           (part->kind != PART_TENSOR || !starts_with(value->text, part->dtype));
}

static void print_tensors(const struct survey *survey, const struct found_checkpoint *checkpoint)
{
    int width = 0;
    VEC_EACH (tensor, &checkpoint->parts)
        width = widen(width, tensor->name);
    VEC_EACH (tensor, &checkpoint->parts) {
        AUTO_FREE char *shape = shape_text(&tensor->shape);
        char version[32] = "", pieces[40] = "";
        if (tensor->version != NO_VERSION)
            snprintf(version, sizeof version, "  version %" PRId64, tensor->version);
        if (tensor->pieces.count > 1)
            snprintf(pieces, sizeof pieces, "  in %zu pieces", tensor->pieces.count);
        struct part_value value;
        bool shown = small_value(survey, tensor, &value);
        bool shaped = tensor->shape.count || tensor->kind == PART_TENSOR;
        print_line("      %-*s  %-4s%s%s%s%s%s%s", width, tensor->name, tensor->dtype,
                   shaped ? " " : "", shaped ? shape : "", shown ? " = " : "",
                   shown ? value.text : "", version, pieces);
    }
}

static const char *state_text(const struct found_checkpoint *checkpoint)
{
    if (checkpoint->problems.count)
        return checkpoint_is_damaged(checkpoint) ? "DAMAGED" : "NOT CHECKED";
    return checkpoint->unchecksummed ? "intact (structure only)" : "intact";
}

static void print_table(const struct survey *survey)
{
    int width = strlen("checkpoint");
    bool unchecksummed = false;
    VEC_EACH (checkpoint, &survey->checkpoints)
        width = widen(width, checkpoint->name);
    printf("\n  %-*s  %8s  %6s  %10s  state\n", width, "checkpoint", "step", "shards", "size");
    VEC_EACH (checkpoint, &survey->checkpoints) {
        char step[24] = "-";
        if (checkpoint->step != NO_STEP)
            snprintf(step, sizeof step, "%" PRId64, checkpoint->step);
        print_line("  %-*s  %8s  %6d  %10s  %s%s%s", width, checkpoint->name, step,
                   checkpoint->shards, format_size(checkpoint->size).text, state_text(checkpoint),
                   checkpoint->parent ? ", a delta of " : "", checkpoint->parent ?: "");
        print_problems(&checkpoint->problems, "    ", COLOUR_BAD);
        print_tensors(survey, checkpoint);
        unchecksummed |= checkpoint->unchecksummed;
    }
    if (unchecksummed)
        puts("\nSome data here has no checksum, so only the structure was checked: a changed value "
             "would pass.");
}

static void print_resume(const struct survey *survey)
{
    const struct found_checkpoint *own = survey_find(survey, survey->resume_name);
    const struct found_checkpoint *safe = survey_newest_intact(survey);
    const char *system = survey->system->title;
    const char *caveat = !own || !own->problems.count ? ""
                         : checkpoint_is_damaged(own) ? ", which is damaged"
                                                      : ", which was not checked";
    if (own)
        print_line("%s would resume from %s%s (%s).", system, own->name, caveat,
                   survey->resume_reason);
    else if (survey->resume_reason)
        print_line("%s would not resume: %s.", system, survey->resume_reason);
    if (safe)
        print_line("It is safe to resume from %s.", safe->name);
    else
        puts("No checkpoint here is known to be safe to resume from.");
}

void survey_print_text(const struct survey *survey)
{
    size_t count = survey->checkpoints.count;
    print_line("%s: %s, %zu checkpoint%s", survey->folder.boundary, survey->system->name, count,
               count == 1 ? "" : "s");
    if (count)
        print_table(survey);
    putchar('\n');
    print_problems(&survey->problems, "problem: ", COLOUR_BAD);
    print_problems(&survey->warnings, "warning: ", COLOUR_WARNING);
    print_resume(survey);
}

void diff_print_text(const struct diff *diff)
{
    static const char *const texts[] = {
        [DIFFERS_ONLY_IN_FIRST] = "only in the first",
        [DIFFERS_ONLY_IN_SECOND] = "only in the second",
        [DIFFERS_IN_TYPE] = "types differ",
        [DIFFERS_IN_SHAPE] = "shapes differ",
        [DIFFERS_IN_VALUES] = "values differ",
        [DIFFERS_UNREADABLE] = "not compared",
    };
    for (size_t i = 0; i < COUNT_OF(diff->sides); i++) {
        const struct diff_side *side = &diff->sides[i];
        print_line("%-7s %s in %s (%s, %s)", i ? "second:" : "first:", side->checkpoint->name,
                   side->survey->folder.root, side->survey->system->name,
                   state_text(side->checkpoint));
        print_problems(&side->checkpoint->problems, "    ", COLOUR_BAD);
    }
    int width = 0;
    VEC_EACH (difference, &diff->comparison.differences)
        width = widen(width, difference->name);
    VEC_EACH (difference, &diff->comparison.differences)
        print_line("  %-*s  %s%s%s", width, difference->name, texts[difference->kind],
                   difference->detail ? ": " : "", difference->detail ? difference->detail : "");
    printf("%zu of %zu parts differ\n", diff->comparison.differences.count,
           diff->comparison.differences.count + diff->comparison.same);
}
