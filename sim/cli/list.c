/* Each topic is gathered as JSON, and the text is printed from that. */
#include <strings.h>

#include "runtime/protocol/points.h"
#include "sim/base/encode.h"
#include "sim/cli/command.h"
#include "sim/faults/fault_set.h"

static const char *protocol = "atomic";

static void add(json_t *list, const char *name, const char *summary)
{
    json_array_append_new(
        list, json_pack("{soso}", "name", json_text(name), "summary", json_text(summary)));
}

static void list_presets(const struct job *job, json_t *list)
{
    (void)job;
    for (size_t i = 0; i < preset_count(); i++)
        add(list, preset_name(i), preset_description(i));
}

static void list_decisions(const struct job *job, json_t *list)
{
    (void)job;
    for (enum decision_kind kind = 0; kind < DECISION_KINDS; kind++) {
        for (const struct builtin_decision *builtin = builtin_decisions; builtin->name; builtin++) {
            AUTO_FREE char *name = xasprintf("%s: %s", decision_kind_names[kind], builtin->name);
            if (plugin_supplies(&builtin->functions, kind))
                add(list, name, builtin->summary);
        }
    }
}

static void list_points(const struct job *job, json_t *list)
{
    AUTO(points_free) points all = {0};
    points_list(job, &all);
    VEC_EACH (point, &all) {
        const struct row *row = point->row;
        AUTO_FREE char *summary =
            !row ? xstrdup(point->summary)
                 : xasprintf("%s: before %s%s%s",
                             section_key(&row_section, "actor")->choices[row->actor],
                             section_key(&row_section, "op")->choices[row->op],
                             row->path ? " " : "", row->path ? row->path : "");
        add(list, point->name, summary);
    }
}

static void list_faults(const struct job *job, json_t *list)
{
    (void)job;
    for (const struct section *kind = fault_section.kinds; kind->keys; kind++)
        add(list, kind->keys[0].name, kind->keys[0].help);
    const struct key *damage = fault_type_named("damage")->keys.keys;
    for (const char *const *kind = damage->choices; *kind; kind++) {
        AUTO_FREE char *name = xasprintf("damage: %s", *kind);
        add(list, name, "in 'before': done to a checkpoint between launches");
    }
    for (const struct section *kind = damage_section.kinds; kind->keys; kind++) {
        if (kind->keys == damage)
            continue;
        AUTO_FREE char *summary = xasprintf("in 'before': %s", kind->keys[0].help);
        add(list, kind->keys[0].name, summary);
    }
}

static void list_invariants(const struct job *job, json_t *list)
{
    (void)job;
    for (enum invariant invariant = 0; invariant < INVARIANT_COUNT; invariant++)
        add(list, invariant_name(invariant), invariant_summary(invariant));
}

static const struct list_topic {
    const char *name;
    void (*gather)(const struct job *job, json_t *list);
} topics[] = {
    {"presets", list_presets}, {"decisions", list_decisions},   {"points", list_points},
    {"faults", list_faults},   {"invariants", list_invariants},
};

static void print_topic(const char *name, json_t *list)
{
    size_t index;
    json_t *item;
    int width = 0;
    json_array_foreach (list, index, item) {
        int length = (int)json_string_length(json_object_get(item, "name"));
        width = length > width ? length : width;
    }
    printf(strcmp(name, "points") == 0 ? "%s (of %s)\n" : "%s\n", name, protocol);
    json_array_foreach (list, index, item)
        printf("  %-*s  %s\n", width, json_string_value(json_object_get(item, "name")),
               json_string_value(json_object_get(item, "summary")));
}

static enum exit_status show(const struct invocation *invocation, const struct job *job)
{
    const char *only = invocation->operands.count > 0 ? invocation->operands.items[0] : NULL;
    json_auto_t *all = json_object();
    for (const struct list_topic *topic = topics; topic < topics + COUNT_OF(topics); topic++) {
        if (only && strcasecmp(only, topic->name) != 0)
            continue;
        json_t *list = json_array();
        topic->gather(job, list);
        if (!invocation->json)
            print_topic(topic->name, list);
        json_object_set_new(all, topic->name, list);
    }
    bool known = json_object_size(all) > 0;
    if (known && invocation->json)
        json_print_line(json_incref(all));
    return known ? EXIT_AS_EXPECTED
                 : complain(EXIT_BAD_INPUT,
                            "cannot list '%s'; there are presets, decisions, points, faults and "
                            "invariants",
                            only);
}

static enum exit_status list(const struct invocation *invocation)
{
    if (invocation->operands.count > 1)
        return complain(EXIT_BAD_INPUT, "list takes one topic at most");
    AUTO_FREE char *setting = xasprintf("protocol=%s", protocol);
    AUTO(scenarios_free) scenarios read = {0};
    struct error error;
    return scenario_parse("{}", 2, "list", (const char *const[]){setting}, 1, &read, &error) < 0
               ? complain(EXIT_BAD_INPUT, "%s", error.text)
               : show(invocation, &read.items[0].launches.items[0].job);
}

static const struct command list_command = {
    "list",
    "[presets|decisions|points|faults|invariants]",
    "show presets, decisions, points, faults and invariants",
    NULL,
    80,
    (const struct command_option[]){
        {"protocol", OPTION_TEXT, &protocol, "PRESET", "whose points to show; atomic by default"},
        {0},
    },
    list,
};
REGISTER_COMMAND(list_command)
