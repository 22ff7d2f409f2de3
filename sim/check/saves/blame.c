/* Says which state is at fault, and no more than the differences show. */
#include "sim/check/saves/internal.h"
#include "sim/history/name_pattern.h"

enum { CAUSES_SHOWN = 3 };

/* A private field or a copy deep inside another object says less than a public, shallow one. */
static int obscurity(const char *name)
{
    int depth = 0;
    for (const char *at = name; (at = strchr(at, '/')); at++)
        depth += at[1] == '_' ? 3 : 2;
    return depth;
}

static int by_blame(const void *one, const void *other)
{
    const struct part_difference *a = one, *b = other;
    if (a->is_read != b->is_read)
        return a->is_read ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    int by_depth = a->rank == BLAME_TRAINED ? 0 : obscurity(a->name) - obscurity(b->name);
    return by_depth ?: strcmp(a->name, b->name);
}

void blame_sort(struct save_comparison *comparison)
{
    VEC_SORT(&comparison->differences, by_blame);
}

char *difference_describe(const struct part_difference *difference)
{
    char *text = saved_parts_describe(difference->expected, difference->actual);
    char *whole = xasprintf(
        "%s%s", text, difference->rank <= BLAME_FRESH ? ", as if training had begun again" : "");
    free(text);
    return whole;
}

/* Without its file, which the details give. */
static const char *short_name(const struct save_reference *reference, int number,
                              const struct part_difference *difference)
{
    if (!difference->expected)
        return difference->name;
    const struct save_parts *save = reference_save(reference, number);
    const char *file = save->files.items[difference->expected->file].name;
    size_t length = strlen(file);
    const char *inner = difference->name + length;
    bool stands_alone = strncmp(difference->name, file, length) == 0 && *inner == '/' &&
                        (save->files.count == 1 || strchr(inner + 1, '/')) &&
                        !strchr("0123456789", inner[1]);
    return stands_alone ? inner + 1 : difference->name;
}

/* Which field of a lost object shows first depends on the save, so the cause is the object. */
static uint64_t owner_of(const char *name)
{
    struct name_pattern pattern;
    const char *slash = strrchr(name, '/');
    name_pattern_of(name, slash ? (size_t)(slash - name) : strlen(name), &pattern);
    return pattern.shape;
}

static void start_finding(const struct save_reference *reference, enum save_symptom symptom,
                          const char *then, struct save_judgement *judgement)
{
    judgement->diverged = true;
    judgement->finding.cause = (struct cause){INVARIANT_EQUIVALENT, symptom};
    char *from = judgement->read_unknown ? xstrdup("files that are no whole save")
                 : judgement->parting_label
                     ? xasprintf("%s, which was saved on SIGTERM", judgement->parting_label)
                     : save_reference_name(reference, judgement->resumed_from);
    VEC_PUSH(&judgement->finding.details, xasprintf("resumed from %s%s", from, then));
    free(from);
}

/* The first `causes` differences are blamed, and the others are taken to follow from them. */
static void add_differences(const struct save_comparison *comparison, size_t causes,
                            struct save_judgement *judgement)
{
    const struct part_difference *all = comparison->differences.items;
    size_t count = comparison->differences.count,
           shown = causes < CAUSES_SHOWN ? causes : CAUSES_SHOWN;
    for (size_t i = 0; i < causes; i++)
        VEC_PUSH(&judgement->parts, xstrdup(all[i].name));
    for (size_t i = 0; i < shown; i++) {
        char *text = difference_describe(&all[i]);
        VEC_PUSH(&judgement->finding.details, xasprintf("  %s", text));
        free(text);
    }
    if (causes > shown)
        VEC_PUSH(&judgement->finding.details,
                 xasprintf("  and %zu more like these", causes - shown));
    if (count > causes)
        VEC_PUSH(&judgement->finding.details,
                 xasprintf("%zu more part%s, first %s", count - causes,
                           count - causes == 1 ? " differs" : "s differ", all[causes].name));
}

static size_t count_up_to(const struct save_comparison *comparison, enum blame_rank rank)
{
    size_t count = 0;
    while (count < comparison->differences.count &&
           comparison->differences.items[count].rank <= rank)
        count++;
    return count;
}

/* With no counter to go by, trained values are blamed, ahead of whatever else differs. */
static void blame_trained(const struct save_reference *reference,
                          const struct save_comparison *comparison, int number,
                          struct save_judgement *judgement)
{
    struct save_comparison sorted = {0};
    size_t causes = 0;
    for (int findings = 1; findings >= 0; findings--)
        VEC_EACH (difference, &comparison->differences)
            if (difference->is_finding == findings) {
                VEC_PUSH(&sorted.differences, *difference);
                causes += findings;
            }
    add_differences(&sorted, causes, judgement);
    struct finding *finding = &judgement->finding;
    const struct part_difference *first = sorted.differences.items;
    if (first && (number == 0 || comparison->trained_same > 0)) {
        finding->summary =
            xasprintf("after a resume, %s differs while %s", short_name(reference, number, first),
                      number ? "other trained values agree" : "the saves agree");
        finding->fix = "check that this state is saved, and that a resume loads it";
    } else {
        finding->summary = xstrdup("a resume from a whole checkpoint trains differently");
        if (comparison->counters_same > 0 && comparison->epochs_different == 0)
            VEC_PUSH(&finding->details,
                     xstrdup("every counter agrees, so the state is one that is never saved, or "
                             "is loaded wrongly"));
        finding->fix = "save and restore all state: weights, random generators, optimizer, "
                       "schedule and position in the data";
    }
    VEC_FREE(&sorted.differences);
}

void blame_differences(const struct save_reference *reference,
                       const struct save_comparison *comparison, int number,
                       struct save_judgement *judgement)
{
    const struct part_difference *first = &comparison->differences.items[0];
    struct finding *finding = &judgement->finding;
    bool is_raw = first->expected && first->expected->kind == SAVED_BYTES;
    bool has_cause = number > 0 && (first->rank <= BLAME_MISSING ||
                                    (first->rank == BLAME_OTHER && first->is_finding));
    enum save_symptom symptom = number == 0                  ? SAVES_OUTPUT_DIFFERS
                                : !has_cause                 ? SAVES_DIFFER
                                : first->rank <= BLAME_FRESH ? SAVES_LOSE_STATE
                                                             : SAVES_MISCOUNT;
    char *then = number ? xasprintf(". In save %d:", number) : xstrdup(". In what it left:");
    start_finding(reference, symptom, then, judgement);
    free(then);
    judgement->save = number;
    if (!has_cause) {
        blame_trained(reference, comparison, number, judgement);
        return;
    }
    const char *name = short_name(reference, number, first);
    finding->cause = (struct cause){INVARIANT_EQUIVALENT, SAVES_LOSE_STATE, owner_of(name)};
    add_differences(comparison,
                    count_up_to(comparison, first->rank <= BLAME_FRESH ? BLAME_FRESH : first->rank),
                    judgement);
    if (symptom == SAVES_LOSE_STATE) {
        finding->summary =
            xasprintf("a resume does not restore %s%s", is_raw ? "what is saved in " : "", name);
        finding->fix = "load this state when resuming, and let nothing reset it afterwards";
    } else if (first->rank == BLAME_MISSING) {
        finding->summary = xasprintf("a resume diverges, and its saves %s %s",
                                     first->actual ? "gain" : "lack", name);
        finding->fix = "load each state under the name that it was saved with, and fail on a name "
                       "that is missing or unknown";
    } else {
        finding->summary = xasprintf("a resume leaves %s at the wrong value", name);
        finding->fix =
            "restore this value exactly as it was saved, and advance it only by training";
    }
}

void blame_ending(const struct save_reference *reference, enum save_symptom symptom,
                  const struct save_comparison *comparison, struct save_judgement *judgement)
{
    struct finding *finding = &judgement->finding;
    judgement->save = reference_count(reference);
    if (symptom == SAVES_END_EARLY) {
        char *last = save_reference_name(reference, judgement->save);
        char *then = xasprintf(", and exited with status 0 without writing %s", last);
        start_finding(reference, symptom, then, judgement);
        finding->summary = xstrdup("a resume ends without the last save");
        finding->fix = "check the step that a resume counts from, and that it saves where and as "
                       "often as a fresh run does";
        free(then);
        free(last);
        return;
    }
    start_finding(
        reference, symptom,
        ", and went on to save beyond the uninterrupted run's last save. Against that:", judgement);
    size_t counters = count_up_to(comparison, BLAME_COUNTER);
    add_differences(comparison, counters ?: comparison->differences.count, judgement);
    finding->summary = xstrdup("a resume trains past the end of the run");
    finding->fix = "continue with the step after the saved one, and test for the end before "
                   "taking a step";
}

void blame_earlier(const struct part_difference *difference, int number,
                   struct save_judgement *judgement)
{
    AUTO_FREE char *text = saved_parts_describe(difference->expected, difference->actual);
    VEC_PUSH(&judgement->finding.details, xasprintf("before that, in save %d, %s", number, text));
    ptrdiff_t at = strings_index(&judgement->parts, difference->name);
    if (at < 0) {
        at = (ptrdiff_t)judgement->parts.count;
        VEC_PUSH(&judgement->parts, xstrdup(difference->name));
    }
    char **parts = judgement->parts.items, *name = parts[at];
    memmove(parts + 1, parts, at * sizeof *parts);
    parts[0] = name;
    judgement->finding.fix = "restore the value that differs first, if it decides when to stop or "
                             "what to keep, as a patience or a best score does";
}

void suspect_save_details(const struct suspect_save *suspect, int resumed_from, strings *details)
{
    VEC_PUSH(details,
             resumed_from > 0
                 ? xasprintf("resumed from save %d. In save %d:", resumed_from, suspect->save)
                 : xasprintf("resumed from the start. In save %d:", suspect->save));
    VEC_EACH (detail, &suspect->details)
        VEC_PUSH(details, xasprintf("  %s", *detail));
}

void suspect_save_finding(const struct suspect_save *suspect, int resumed_from,
                          enum invariant invariant, const char *outcome, struct finding *finding)
{
    const char *part = suspect->parts.count ? suspect->parts.items[0] : NULL;
    AUTO_FREE char *fault = part ? xasprintf("saves %s differently", part)
                            : suspect->is_removed
                                ? xstrdup("removes its newest save")
                                : xstrdup("saves under another name or in another form");
    *finding = (struct finding){
        {invariant, SAVES_MISLEAD_NEXT_RESUME, part ? owner_of(part) : suspect->is_removed},
        .summary = xasprintf("a resumed run %s, and the next resume %s", fault, outcome),
        .fix = suspect->is_removed
                   ? "prune by the saves that are in the folder, oldest step first"
                   : "make a resumed run save what an uninterrupted one does: the same names, and "
                     "values that count from the start of training"};
    suspect_save_details(suspect, resumed_from, &finding->details);
    VEC_PUSH(&finding->details, xasprintf("a second resume, from that save, %s", outcome));
}
