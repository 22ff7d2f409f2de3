#include "sim/report/explore_report.h"

#include <inttypes.h>

#include "runtime/base/clock.h"
#include "sim/base/encode.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/base/shell.h"
#include "sim/base/terminal.h"
#include "sim/search/explore/findings.h"
#include "sim/search/explore/tally.h"

static void add_once(json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return;
    json_array_append_new(names, json_string(name));
}

static json_t *unreached_points(const struct search *search)
{
    json_t *names = json_array();
    VEC_EACH (point, &search->points)
        if (tally_get(json_object_get(search->tally, "points"), *point) == 0)
            add_once(names, *point);
    return names;
}

static json_t *unfired_faults(const struct search *search)
{
    json_t *names = json_array();
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (search->options.fault_set.types & fault_type_bit(type) &&
            tally_get(json_object_get(search->tally, "faults"), type->name) == 0)
            add_once(names, type->name);
    return names;
}

/* The keys arrived in whatever order the runs ended. A warning is named by its example. */
static json_t *sorted_counts(const struct search *search, const char *key)
{
    json_t *counts = json_object_get(search->tally, key);
    strings names = {0};
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at))
        VEC_PUSH(&names, xstrdup(json_object_iter_key(at)));
    strings_sort(&names);
    json_t *sorted = json_object();
    const json_t *examples =
        strcmp(key, "warnings") == 0 ? json_object_get(search->tally, "examples") : NULL;
    VEC_EACH (name, &names)
        tally_count(sorted, json_string_value(json_object_get(examples, *name)) ?: *name,
                    tally_get(counts, *name));
    strings_free(&names);
    return sorted;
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

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_lines(struct buffer *out, const json_t *lines, const char *prefix)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        buffer_printf(out, "  %s%s\n", prefix, json_string_value(json_array_get(lines, i)));
}

static char *describe_finding(const json_t *finding)
{
    struct buffer out = {0};
    int64_t runs = finding_number(finding, "runs");
    add_lines(&out, json_object_get(finding, "details"), "");
    add_lines(&out, json_object_get(finding, "faults"), "fault: ");
    buffer_printf(
        &out, "  %sin %" PRId64 " run%s%s\n",
        json_array_size(json_object_get(finding, "faults")) ? "" : "with no fault at all; ", runs,
        plural(runs), json_is_true(json_object_get(finding, "shrunk")) ? "" : "; not fully shrunk");
    if (*finding_text(finding, "scenario")) {
        buffer_printf(&out, "  replay: ckptsim run ");
        shell_quote(&out, finding_text(finding, "scenario"));
        buffer_printf(&out, "\n");
    } else {
        buffer_printf(&out, "%s", finding_text(finding, "script"));
    }
    return buffer_take(&out);
}

static void print_finding(const json_t *finding)
{
    char *description = describe_finding(finding);
    printf("%sFOUND%s  %s  [%s]\n%s\n", colour(stdout, COLOUR_BAD), colour(stdout, COLOUR_RESET),
           finding_text(finding, "summary"), finding_text(finding, "invariant"), description);
    free(description);
}

/* Takes the names over. */
static void add_names(struct buffer *out, const char *title, const char *separator, json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        buffer_printf(out, "%s%s%s", i == 0 ? title : separator,
                      json_string_value(json_array_get(names, i)),
                      i + 1 == json_array_size(names) ? "\n" : "");
    json_decref(names);
}

static json_t *counted_names(const struct search *search, const char *key)
{
    json_t *counts = sorted_counts(search, key);
    json_t *phrases = json_array();
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at))
        json_array_append_new(phrases, json_sprintf("%s (%" PRId64 ")", json_object_iter_key(at),
                                                    tally_get(counts, json_object_iter_key(at))));
    json_decref(counts);
    return phrases;
}

/* What the runs covered, and what a pass does not. */
static char *describe_coverage(const struct search *search)
{
    struct buffer out = {0};
    add_names(&out, "  fired: ", ", ", counted_names(search, "faults"));
    add_names(&out, "  never fired: ", ", ", unfired_faults(search));
    add_names(&out, "  never reached: ", ", ", unreached_points(search));
    add_names(&out, "  launches that failed, breaking no invariant: ", ", ",
              counted_names(search, "failed_launches"));
    add_names(&out, "  not judged: ", "\n  not judged: ", counted_names(search, "unjudged"));
    add_names(&out, "  warning: ", "\n  warning: ", counted_names(search, "warnings"));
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
    const json_t *tally = search->tally;
    printf("  speed: %.0f runs a second, %.1f ms of CPU each\n", per_second(search, speed->time),
           per_run(search, speed->cpu) / 1e6);
    printf("  floor: %.0f runs a second, %.1f ms of CPU each, for %.1f spawns, %.1f kills and %.0f "
           "hand-offs\n",
           per_second(search, speed->floor_time), per_run(search, speed->floor_cpu) / 1e6,
           per_run(search, tally_get(tally, "processes")),
           per_run(search, tally_get(tally, "kills")),
           per_run(search, tally_get(tally, "hand_offs")));
    printf("  a run takes %.2f times the floor's time, and %.2f times its CPU\n",
           (double)speed->time / (double)speed->floor_time,
           (double)speed->cpu / (double)speed->floor_cpu);
    printf("  peak memory: %s after %" PRId64 " runs, %s at the end\n",
           format_size(speed->early_memory).text, speed->early_runs,
           format_size(speed->memory).text);
}

static void print_headline(const struct search *search, const char *path)
{
    const struct search_options *options = &search->options;
    int64_t runs = tally_get(search->tally, "runs");
    int64_t found = (int64_t)json_array_size(search->findings);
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
    for (size_t i = 0; i < json_array_size(search->findings); i++)
        print_finding(json_array_get(search->findings, i));
    print_headline(search, path);
    if (search->items >= 0 && !search_is_complete(search)) {
        char *shortfall = search_shortfall(search);
        printf("  %s\n", shortfall);
        free(shortfall);
    }
    char *coverage = describe_coverage(search);
    fputs(coverage, stdout);
    free(coverage);
    int64_t reruns = tally_get(search->tally, "reruns");
    if (reruns > 0)
        printf("  %" PRId64 " run%s repeated, with the same trace\n", reruns, plural(reruns));
    if (search->speed.floor_time > 0)
        print_speed(search);
}

void search_add_junit(const struct search *search, const char *path, struct junit *junit)
{
    char *coverage = describe_coverage(search);
    for (size_t i = 0; i < json_array_size(search->findings); i++) {
        const json_t *finding = json_array_get(search->findings, i);
        const char *summary = finding_text(finding, "summary");
        char *name = xasprintf("%s: %s: %s", path, finding_text(finding, "invariant"), summary);
        char *description = describe_finding(finding);
        junit_add(junit, (struct junit_case){name, JUNIT_FAILURE, summary, description, coverage});
        free(description);
        free(name);
    }
    if (json_array_size(search->findings) == 0 && tally_get(search->tally, "runs") > 0) {
        char *name = xasprintf("%s: no run that was tried fails", path);
        junit_add(junit, (struct junit_case){name, .output = coverage});
        free(name);
    }
    junit->seconds = to_seconds(search->duration);
    free(coverage);
}

static json_t *findings_json(const struct search *search)
{
    static const char *const keys[] = {"invariant", "scenario", "summary", "details",
                                       "evidence",  "faults",   "runs"};
    json_t *all = json_array();
    for (size_t i = 0; i < json_array_size(search->findings); i++) {
        const json_t *finding = json_array_get(search->findings, i);
        json_t *public = json_object();
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            json_object_set(public, keys[key], json_object_get(finding, keys[key]));
        json_object_set_new(public, "shrunk",
                            json_boolean(json_is_true(json_object_get(finding, "shrunk"))));
        json_array_append_new(all, public);
    }
    return all;
}

static json_t *speed_json(const struct search *search)
{
    const struct speed *speed = &search->speed;
    return json_pack("{sf sf sf sf sf sf sf sI sI sI}", "runs_per_second",
                     per_second(search, speed->time), "floor_runs_per_second",
                     per_second(search, speed->floor_time), "cpu_seconds_per_run",
                     per_run(search, speed->cpu) / 1e9, "floor_cpu_seconds_per_run",
                     per_run(search, speed->floor_cpu) / 1e9, "spawns_per_run",
                     per_run(search, tally_get(search->tally, "processes")), "kills_per_run",
                     per_run(search, tally_get(search->tally, "kills")), "hand_offs_per_run",
                     per_run(search, tally_get(search->tally, "hand_offs")), "early_runs",
                     (json_int_t)speed->early_runs, "early_memory", (json_int_t)speed->early_memory,
                     "memory", (json_int_t)speed->memory);
}

void search_print_json(const struct search *search, const char *path)
{
    static const char *const counts[] = {"runs", "reruns", "shrink_runs", "skipped"};
    static const char *const sections[] = {"faults", "points", "failed_launches", "unjudged",
                                           "warnings"};
    json_t *json = json_pack(
        "{si so ss sb sb so so so sf}", "format_version", REPORT_FORMAT, "scenario",
        json_text(path), "disk", disk_model_name(search->options.fault_set.disk), "complete",
        search_is_complete(search), "states_sampled", tally_get(search->tally, "bounded") > 0,
        "findings", findings_json(search), "unreached_points", unreached_points(search),
        "unfired_faults", unfired_faults(search), "seconds", to_seconds(search->duration));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(json, counts[i], json_integer(tally_get(search->tally, counts[i])));
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        json_object_set_new(json, sections[i], sorted_counts(search, sections[i]));
    if (search->speed.floor_time > 0)
        json_object_set_new(json, "speed", speed_json(search));
    json_print_line(json);
}
