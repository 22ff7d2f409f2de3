#include "sim/report/explore_report.h"

#include <inttypes.h>

#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/base/shell.h"
#include "sim/base/terminal.h"
#include "sim/report/finding_report.h"

enum { MESSAGES_SHOWN = 3 };

static json_t *unreached_points(const struct search *search)
{
    json_t *names = json_array();
    VEC_EACH (point, &search->points)
        if (tally_get(json_object_get(search->tally, "points"), *point) == 0 &&
            strings_index(&search->points, *point) == point - search->points.items) /* once */
            json_array_append_new(names, json_string(*point));
    return names;
}

static json_t *unfired_faults(const struct search *search)
{
    json_t *names = json_array();
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (search->options.fault_set.types & fault_type_bit(type) &&
            tally_get(json_object_get(search->tally, "faults"), type->name) == 0)
            json_array_append_new(names, json_string(type->name));
    return names;
}

struct counted {
    const char *name;
    int64_t count;
};
typedef VEC(struct counted) counted_list;

static int by_count(const void *left, const void *right)
{
    const struct counted *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

/* The commonest first, whatever order the runs ended in. A message is named by its example. */
static counted_list sort_counts(const struct search *search, json_t *counts)
{
    const json_t *examples = json_object_get(search->tally, "examples");
    counted_list list = {0};
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count)
        VEC_PUSH(&list, {json_string_value(json_object_get(examples, name)) ?: name,
                         json_integer_value(count)});
    VEC_SORT(&list, by_count);
    return list;
}

static json_t *unjudged_for(const struct search *search, enum obstacle why)
{
    return json_object_get(json_object_get(search->tally, "unjudged"), obstacle_texts[why]);
}

static double per_second(const struct search *search, int64_t duration)
{
    return duration > 0 ? (double)tally_get(search->tally, "runs") / to_seconds(duration) : 0;
}

static double per_run(const struct search *search, int64_t total)
{
    int64_t runs = tally_get(search->tally, "runs");
    return runs > 0 ? (double)total / (double)runs : 0;
}

static char *describe_finding(const struct search_finding *found)
{
    struct buffer out = {0};
    report_lines(&found->finding.details, 0, "  ", &out);
    report_lines(&found->faults, 0, "  fault: ", &out);
    buffer_printf(&out, "  %sin %" PRId64 " run%s%s\n",
                  found->faults.count ? "" : "with no fault at all; ", found->runs,
                  plural(found->runs), found->shrunk ? "" : "; not fully shrunk");
    if (found->scenario) {
        buffer_printf(&out, "  replay: ckptsim run ");
        shell_quote(&out, found->scenario);
    }
    buffer_printf(&out, "%s", found->scenario ? "\n" : found->script);
    return buffer_take(&out);
}

/* Takes the names over. */
static void add_names(struct buffer *out, const char *title, json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        buffer_printf(out, "%s%s%s", i == 0 ? title : ", ",
                      json_string_value(json_array_get(names, i)),
                      i + 1 == json_array_size(names) ? "\n" : "");
    json_decref(names);
}

static void add_counts(struct buffer *out, const struct search *search, json_t *counts,
                       const char *title, const char *why)
{
    AUTO_FREE counted_list list = sort_counts(search, counts);
    VEC_EACH (each, &list)
        buffer_printf(out, "%s%s (%" PRId64 ")", each == list.items ? title : ", ", each->name,
                      each->count);
    if (list.count > 0)
        buffer_printf(out, "%s%s\n", why ? ": " : "", why ?: "");
}

static void add_messages(struct buffer *out, const struct search *search, const char *key,
                         const char *title)
{
    AUTO_FREE counted_list list = sort_counts(search, json_object_get(search->tally, key));
    for (size_t i = 0; i < list.count && i < MESSAGES_SHOWN; i++)
        buffer_printf(out, "  %s: %s (%" PRId64 ")\n", title, list.items[i].name,
                      list.items[i].count);
    if (list.count > MESSAGES_SHOWN)
        buffer_printf(out, "  and %zu more kind%s, which --json lists\n",
                      list.count - MESSAGES_SHOWN, plural(list.count - MESSAGES_SHOWN));
}

/* What the runs covered, and what a pass does not. */
static char *describe_coverage(const struct search *search)
{
    struct buffer out = {0};
    add_counts(&out, search, json_object_get(search->tally, "faults"), "  fired: ", NULL);
    add_names(&out, "  never fired: ", unfired_faults(search));
    add_names(&out, "  never reached: ", unreached_points(search));
    add_messages(&out, search, "failed_launches", "a launch failed, breaking no invariant");
    for (enum obstacle why = OBSTACLE_NONE + 1; why < OBSTACLE_COUNT; why++)
        add_counts(&out, search, unjudged_for(search, why), "  not judged: ", obstacle_texts[why]);
    add_messages(&out, search, "warnings", "warning");
    if (tally_get(search->tally, "bounded") > 0)
        buffer_printf(
            &out,
            "  some power losses had over %" PRId64
            " combinations of losses, of which a sample was tried; --combinations allows more\n",
            search->options.fault_set.combinations);
    if (tally_get(search->tally, "skipped") > 0)
        buffer_printf(
            &out,
            "  %" PRId64
            " states of the disk were skipped, where others of the same moment had failed\n",
            tally_get(search->tally, "skipped"));
    return buffer_take(&out);
}

char *search_shortfall(const struct search *search)
{
    struct buffer out = {0};
    buffer_printf(&out, "%s with %" PRId64 " of %" PRId64 " %s not tried",
                  interrupted() ? "interrupted" : "stopped", search->items - search->finished,
                  search->items, search->options.seeds ? "seeds" : "faults");
    int64_t unplanned = tally_get(search->tally, "unplanned");
    if (unplanned > 0)
        buffer_printf(&out, ", and the power losses of %" PRId64 " more moment%s not planned",
                      unplanned, plural(unplanned));
    return buffer_take(&out);
}

static void print_speed(const struct search *search)
{
    const struct speed *speed = &search->speed;
    printf("  speed: %.0f runs a second, %.1f ms of CPU each\n",
           per_second(search, search->duration), per_run(search, speed->cpu) / 1e6);
    printf("  peak memory: %s after %" PRId64 " runs, %s at the end\n",
           format_size(speed->early_memory).text, speed->early_runs,
           format_size(speed->memory).text);
}

static void print_headline(const struct search *search, const char *path)
{
    const struct search_options *options = &search->options;
    int64_t runs = tally_get(search->tally, "runs");
    int64_t found = (int64_t)search->findings.count;
    enum colour mood = found                        ? COLOUR_BAD
                       : search_is_complete(search) ? COLOUR_GOOD
                                                    : COLOUR_WARNING;
    printf("%s%s%s  %s  ", colour(stdout, mood),
           mood == COLOUR_BAD    ? "FAIL"
           : mood == COLOUR_GOOD ? "PASS"
                                 : "PARTIAL",
           colour(stdout, COLOUR_RESET), path);
    if (found)
        printf("%" PRId64 " finding%s", found, plural(found));
    else
        printf("no finding");
    printf(" in %" PRId64 " run%s ", runs, plural(runs));
    if (options->seeds > 0)
        printf("of seeds %" PRId64 " to %" PRId64, options->first_seed,
               options->first_seed + options->seeds - 1);
    else
        printf("of a sweep%s", options->depth > 1 ? " two faults deep" : "");
    if (options->shards > 1)
        printf(", shard %" PRId64 " of %" PRId64, options->shard + 1, options->shards);
    printf(", under %s, in %.1f s\n", disk_model_name(options->fault_set.disk),
           to_seconds(search->duration));
}

void search_print_text(const struct search *search, const char *path)
{
    VEC_EACH (found, &search->findings) {
        AUTO_FREE char *body = describe_finding(found);
        finding_print("FOUND", &found->finding, NULL, body);
    }
    print_headline(search, path);
    if (search->items >= 0 && !search_is_complete(search)) {
        AUTO_FREE char *shortfall = search_shortfall(search);
        printf("  %s\n", shortfall);
    }
    AUTO_FREE char *coverage = describe_coverage(search);
    fputs(coverage, stdout);
    int64_t reruns = tally_get(search->tally, "reruns");
    if (reruns > 0)
        printf("  %" PRId64 " run%s repeated on real processes, with the same trace\n", reruns,
               plural(reruns));
    if (search->options.speed && tally_get(search->tally, "runs") > 0)
        print_speed(search);
}

void search_add_junit(const struct search *search, const char *path, struct junit *junit)
{
    AUTO_FREE char *coverage = describe_coverage(search);
    VEC_EACH (found, &search->findings) {
        AUTO_FREE char *subject = xasprintf("%s: %s", path, cause_name(found->finding.cause));
        AUTO_FREE char *body = describe_finding(found);
        finding_add_junit(junit, subject, &found->finding, body, coverage);
    }
    if (search->findings.count == 0 && tally_get(search->tally, "runs") > 0) {
        AUTO_FREE char *name = xasprintf("%s: no run that was tried fails", path);
        junit_add(junit, (struct junit_case){name, .output = coverage});
    }
    junit->seconds = to_seconds(search->duration);
}

static json_t *findings_json(const struct search *search)
{
    json_t *all = json_array();
    VEC_EACH (found, &search->findings) {
        json_t *json = finding_json(&found->finding, false);
        json_object_update_new(json,
                               json_pack("{so so sI sb}", "scenario", json_text(found->scenario),
                                         "faults", json_texts(&found->faults), "runs",
                                         (json_int_t)found->runs, "shrunk", found->shrunk));
        json_array_append_new(all, json);
    }
    return all;
}

/* Adds the counts to an object, with ": " and `why`, if there is one, after each name. */
static json_t *counts_json(json_t *json, const struct search *search, json_t *counts,
                           const char *why)
{
    AUTO_FREE counted_list list = sort_counts(search, counts);
    VEC_EACH (each, &list) {
        AUTO_FREE char *key = xasprintf("%s%s%s", each->name, why ? ": " : "", why ?: "");
        tally_count(json, key, each->count);
    }
    return json;
}

static json_t *speed_json(const struct search *search)
{
    const struct speed *speed = &search->speed;
    return json_pack("{sf sf sI sI sI}", "runs_per_second", per_second(search, search->duration),
                     "cpu_seconds_per_run", per_run(search, speed->cpu) / 1e9, "early_runs",
                     (json_int_t)speed->early_runs, "early_memory", (json_int_t)speed->early_memory,
                     "memory", (json_int_t)speed->memory);
}

void search_print_json(const struct search *search, const char *path)
{
    static const char *const counts[] = {"runs", "reruns", "shrink_runs", "skipped"};
    static const char *const sections[] = {"faults", "points", "failed_launches", "warnings"};
    json_t *json = json_pack(
        "{si so ss sb sb so so so sf}", "format_version", REPORT_FORMAT, "scenario",
        json_text(path), "disk", disk_model_name(search->options.fault_set.disk), "complete",
        search_is_complete(search), "states_sampled", tally_get(search->tally, "bounded") > 0,
        "findings", findings_json(search), "unreached_points", unreached_points(search),
        "unfired_faults", unfired_faults(search), "seconds", to_seconds(search->duration));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(json, counts[i], json_integer(tally_get(search->tally, counts[i])));
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        json_object_set_new(
            json, sections[i],
            counts_json(json_object(), search, json_object_get(search->tally, sections[i]), NULL));
    json_t *unjudged = json_object();
    for (enum obstacle why = OBSTACLE_NONE + 1; why < OBSTACLE_COUNT; why++)
        counts_json(unjudged, search, unjudged_for(search, why), obstacle_texts[why]);
    json_object_set_new(json, "unjudged", unjudged);
    if (search->options.speed && tally_get(search->tally, "runs") > 0)
        json_object_set_new(json, "speed", speed_json(search));
    json_print_line(json);
}
