#include "sim/perf/plot/time_axis.h"

#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/parse.h"

/* As shares of the time in which something happens. */
#define LONGEST_GAP 0.25
#define CUT_WIDTH 0.03
#define HANG_WIDTH 0.45

struct marks {
    strings texts;
    numbers from, to;
};

static void add_mark(struct marks *marks, double from, double to, char *text)
{
    VEC_PUSH(&marks->texts, text);
    VEC_PUSH(&marks->from, from);
    VEC_PUSH(&marks->to, to);
}

/* Sets <name>, <name>_from and <name>_to, and frees the marks. */
static void set_marks(struct figure *figure, const char *name, struct marks *marks)
{
    AUTO_FREE char *from = xasprintf("%s_from", name);
    AUTO_FREE char *to = xasprintf("%s_to", name);
    figure_set_texts(figure, name, &marks->texts);
    figure_set_numbers(figure, from, &marks->from);
    figure_set_numbers(figure, to, &marks->to);
    strings_free(&marks->texts);
    VEC_FREE(&marks->from);
    VEC_FREE(&marks->to);
}

/* In free mode the records are not quite in order of time. */
static int64_t gap_before(const struct run *run, size_t index, int64_t *latest)
{
    int64_t gap = MAX(0, run->records.items[index]->time - *latest);
    *latest += gap;
    return gap;
}

/* No step, message or file operation takes this long. On the real clock any might. */
static int64_t shortest_idle_spell(const struct run *run)
{
    int64_t shortest = run->free || run->real ? NEVER : 500 * MILLISECOND;
    VEC_EACH (launch, &run->scenario->launches)
        shortest = MAX(shortest, 4 * launch->job.train.step_time);
    return shortest;
}

static double busy_seconds(const struct run *run, int64_t idle)
{
    int64_t busy = MILLISECOND;
    int64_t latest = 0;
    for (size_t i = 0; i < run->records.count; i++) {
        int64_t gap = gap_before(run, i, &latest);
        busy += gap < idle ? gap : 0;
    }
    return to_seconds(busy);
}

struct time_axis time_axis_create(const struct run *run, struct figure *figure)
{
    struct time_axis axis = {xcalloc(run->records.count, sizeof(double)),
                             xcalloc(run->launches.count, sizeof(double))};
    struct marks cuts = {0}, hangs = {0}, launches = {0};
    int64_t idle = shortest_idle_spell(run);
    double busy = busy_seconds(run, idle);
    double x = 0, launched = 0;
    int64_t latest = 0;
    for (size_t i = 0; i < run->records.count; i++) {
        const struct record *record = run->records.items[i];
        int64_t gap = gap_before(run, i, &latest);
        bool cut = gap >= idle && to_seconds(gap) > LONGEST_GAP * busy;
        if (cut)
            add_mark(&cuts, x, x + CUT_WIDTH * busy, xasprintf("+%s", format_duration(gap).text));
        axis.places[i] = x += cut ? CUT_WIDTH * busy : to_seconds(gap);
        if (record->kind == RECORD_LAUNCH && !record->second_job)
            launched = x;
        if (record->kind != RECORD_ENDED || record->second_job)
            continue;
        if (record->outcome == OUTCOME_HANG) {
            add_mark(&hangs, x, x + HANG_WIDTH * busy,
                     xstrdup(run->real ? "still hangs at its time limit" : "hangs for ever"));
            x += HANG_WIDTH * busy;
        }
        add_mark(&launches, launched, axis.ends[record->launch] = x,
                 xasprintf("launch %d: %s", record->launch + 1, outcome_names[record->outcome]));
    }
    figure_set_text(figure, "axis", "%s time, seconds%s",
                    run->free || run->real ? "real" : "virtual",
                    cuts.texts.count ? " (without the idle spells that are marked +)" : "");
    figure->prelude = "run.gp";
    figure_set_number(figure, "end", x + 0.01 * busy);
    set_marks(figure, "cuts", &cuts);
    set_marks(figure, "hangs", &hangs);
    set_marks(figure, "launches", &launches);
    return axis;
}

double time_axis_place(const struct time_axis *axis, const struct run *run, int launch,
                       int64_t time)
{
    size_t last = run->records.count - 1;
    while (last > 0 && run->records.items[last]->launch > launch)
        last--;
    return axis->places[last] - to_seconds(run->records.items[last]->time - time);
}

void time_axis_free(struct time_axis *axis)
{
    free(axis->places);
    free(axis->ends);
}
