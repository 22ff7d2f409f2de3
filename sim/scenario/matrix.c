#include "sim/scenario/matrix.h"

#include <strings.h>

#include "sim/scenario/keys.h"
#include "sim/scenario/layers.h"

static const struct key rule_keys[] = {
    {"when", READ_EARLIER("a mapping by axis", "{'type': 'object'}"), 0, NULL,
     "the cells that it applies to: a label, or a list of them, for any of the axes"},
    {"expect", &key_group, 0, NULL, "replaces these keys of the scenario's expect",
     .section = &expect_section},
    {"set", READ_EARLIER("a mapping by path", "{'type': 'object'}"), 0, NULL,
     "further settings, as --set takes them"},
    {"skip", &key_flag, 0, "false", "leave those cells out"},
    {0},
};

static const struct section rule_section = {"an entry of cells", rule_keys};

static const struct key matrix_keys[] = {
    {"matrix",
     READ_EARLIER("a mapping by axis",
                  "{'type': 'object', 'additionalProperties': {'type': ['array', 'object']}}"),
     0, NULL, "runs every combination; an axis is `path: [values]` or `name: {label: settings}`"},
    {"cells", &key_list, 0, NULL, "what differs between the cells; later entries win",
     .section = &rule_section},
    {"only", READ_EARLIER("a mapping by axis", "{'type': 'object'}"), 0, NULL,
     "runs just the cells with these labels"},
    {0},
};

const struct section matrix_section = {"the scenario", matrix_keys};

struct axis {
    struct node *values; /* a list of one setting's values, or a map from label to settings */
    strings labels;
    VEC(size_t) chosen; /* the indexes of those that are run */
    size_t at;          /* in `chosen`, for the current cell */
};

struct matrix {
    struct node *base; /* the document without the three below */
    struct node *definition, *rules, *only;
    VEC(struct axis) axes;
    struct error *error;
};

static char *label_of(const struct node *value)
{
    return value->kind == NODE_TEXT ? xstrdup(value->text) : node_format_line(value);
}

/* An exact match comes first, since values such as paths may differ only in letter case. */
static int find_label(const struct axis *axis, const struct node *value, struct error *error)
{
    AUTO_FREE char *label = label_of(value);
    AUTO_FREE char *what = xasprintf("label of %.80s", axis->values->key);
    int exact = strings_index(&axis->labels, label);
    return exact >= 0 ? exact : choose_word(label, value->place, what, &axis->labels, error);
}

/* Whether a label, or a list of labels, includes the axis's value at `index`; -1 on an error. */
static int includes(const struct axis *axis, const struct node *labels, size_t index,
                    struct error *error)
{
    int found = find_label(axis, labels, error), included = 0;
    if (found >= 0 || labels->kind != NODE_LIST || labels->children.count == 0)
        return found < 0 ? -1 : (size_t)found == index;
    VEC_EACH (label, &labels->children) {
        if ((found = find_label(axis, *label, error)) < 0)
            return -1;
        included |= (size_t)found == index;
    }
    return included;
}

static struct axis *find_axis(const struct matrix *matrix, const struct node *entry)
{
    AUTO_FREE strings names = {0};
    VEC_EACH (axis, &matrix->axes)
        VEC_PUSH(&names, axis->values->key);
    int found = choose_word(entry->key, entry->key_place, "axis", &names, matrix->error);
    return found < 0 ? NULL : &matrix->axes.items[found];
}

static int need_mapping(const struct node *node, const char *example, struct error *error)
{
    if (!node_given(node) || node->kind == NODE_MAP)
        return 0;
    return fail_at(error, node->place, "%s takes a mapping such as %s", node->key, example);
}

static int add_label(struct axis *axis, const struct node *value, struct error *error)
{
    bool named = axis->values->kind == NODE_MAP;
    char *label = named ? xstrdup(value->key) : label_of(value);
    VEC_PUSH(&axis->chosen, axis->labels.count);
    VEC_PUSH(&axis->labels, label);
    if ((size_t)strings_index(&axis->labels, label) + 1 < axis->labels.count)
        return fail_at(error, value->place, "the axis %s has %.80s twice", axis->values->key,
                       label);
    return named ? need_mapping(value, "{cluster.ps: 3}", error) : 0;
}

/* --set of the very setting that an axis varies leaves that axis the one value. */
static void narrow_to_setting(const struct matrix *matrix, struct axis *axis)
{
    struct node *set = node_find(matrix->base, axis->values->key);
    if (axis->values->kind != NODE_LIST || !set || !from_command_line(set) || set->kind == NODE_MAP)
        return;
    struct error unknown;
    int found = find_label(axis, set, &unknown);
    if (found < 0) {
        found = (int)axis->labels.count;
        node_append(axis->values, node_copy(set));
        VEC_PUSH(&axis->labels, label_of(set));
    }
    axis->chosen.count = 0;
    VEC_PUSH(&axis->chosen, found);
    node_replace(set, node_new(NODE_NULL));
}

static bool every_launch_sets(const struct node *scenario, const char *path)
{
    const struct node *launches = node_get(scenario, "launches");
    if (!node_is(launches, NODE_LIST))
        return false;
    VEC_EACH (launch, &launches->children) {
        const struct node *own = node_find(*launch, path);
        if (!node_is(own, NODE_TEXT) && !node_is(own, NODE_LIST))
            return false;
    }
    return launches->children.count > 0;
}

static int read_axis(struct matrix *matrix, struct node *values)
{
    if (values->children.count == 0 || values->children.count > MAX_CELLS)
        return fail_at(matrix->error, values->place,
                       "the axis %s takes a list of 1 to %d values, or a mapping from label to "
                       "settings",
                       values->key, MAX_CELLS);
    /* A preset's name in a launch replaces only the base, and leaves the other keys in force. */
    if (values->kind == NODE_LIST && strcasecmp(values->key, "protocol") != 0 &&
        every_launch_sets(matrix->base, values->key))
        return fail_at(matrix->error, values->key_place,
                       "every launch sets %s itself, so the cells would be alike; vary "
                       "launches.N.%s",
                       values->key, values->key);
    struct axis *axis = VEC_ADD(&matrix->axes);
    axis->values = values;
    VEC_EACH (value, &values->children)
        if (add_label(axis, *value, matrix->error) < 0)
            return -1;
    narrow_to_setting(matrix, axis);
    return 0;
}

static int narrow(const struct matrix *matrix, const struct node *entry)
{
    struct axis *axis = find_axis(matrix, entry);
    if (!axis)
        return -1;
    for (size_t i = axis->chosen.count; i-- > 0;) {
        int included = includes(axis, entry, axis->chosen.items[i], matrix->error);
        if (included < 0)
            return -1;
        if (!included)
            VEC_REMOVE(&axis->chosen, i);
    }
    return axis->chosen.count ? 0 : fail_at(matrix->error, entry->place, "only leaves no cell");
}

static int read_axes(struct matrix *matrix)
{
    const struct node *definition = matrix->definition;
    if (definition->kind != NODE_MAP || definition->children.count == 0 ||
        definition->children.count > MAX_AXES)
        return fail_at(matrix->error, definition->place,
                       "matrix takes a mapping of 1 to %d axes, such as {cluster.ps: [1, 3]}",
                       MAX_AXES);
    VEC_EACH (values, &definition->children)
        if (read_axis(matrix, *values) < 0)
            return -1;
    if (need_mapping(matrix->only, "{AXIS: LABEL}", matrix->error) < 0)
        return -1;
    if (matrix->only)
        VEC_EACH (entry, &matrix->only->children)
            if (narrow(matrix, *entry) < 0)
                return -1;
    double cells = 1;
    VEC_EACH (axis, &matrix->axes)
        cells *= (double)axis->chosen.count;
    if (cells > MAX_CELLS)
        return fail_at(matrix->error, definition->place,
                       "the matrix has %.0f cells, more than the limit of %d", cells, MAX_CELLS);
    const struct node *launches = node_get(matrix->base, "launches");
    if (launches && cells * (double)launches->children.count > MAX_MATRIX_LAUNCHES)
        return fail_at(matrix->error, definition->place,
                       "the cells together have more than the limit of %d launches",
                       MAX_MATRIX_LAUNCHES);
    return 0;
}

static int check_rules(const struct matrix *matrix)
{
    struct error *error = matrix->error;
    if (!node_given(matrix->rules))
        return 0;
    if (matrix->rules->kind != NODE_LIST || matrix->rules->children.count > MAX_CELLS)
        return fail_at(error, matrix->rules->place,
                       "cells takes a list of up to %d, each as in - {when: ..., expect: ...}",
                       MAX_CELLS);
    VEC_EACH (rule, &matrix->rules->children) {
        const struct node *expect = node_get(*rule, "expect");
        if (check_keys(&rule_section, *rule, error) < 0 ||
            need_mapping(node_get(*rule, "when"), "{AXIS: LABEL}", error) < 0 ||
            need_mapping(node_get(*rule, "set"), "{cluster.ps: 3}", error) < 0 ||
            (expect && check_keys(&expect_section, expect, error) < 0))
            return -1;
    }
    return 0;
}

/* Whether the rule applies to the current cell. A wrong label is an error in every cell. */
static int applies(const struct matrix *matrix, const struct node *rule)
{
    const struct node *when = node_get(rule, "when");
    int all = 1;
    for (size_t i = 0; when && i < when->children.count; i++) {
        const struct node *entry = when->children.items[i];
        const struct axis *axis = find_axis(matrix, entry);
        int included =
            axis ? includes(axis, entry, axis->chosen.items[axis->at], matrix->error) : -1;
        if (included < 0)
            return -1;
        all &= included;
    }
    return all;
}

static const struct node *find_setting(const struct node *node)
{
    const struct node *found = node && from_command_line(node) ? node : NULL;
    for (size_t i = 0; node && !found && i < node->children.count; i++)
        found = find_setting(node->children.items[i]);
    return found;
}

/* A --set that a cell undid in silence would have the user test something else than they think. */
static int assign(const struct matrix *matrix, struct node *cell, const char *path,
                  const struct node *value)
{
    const struct node *setting = find_setting(node_find(matrix->base, path));
    if (setting) {
        AUTO_FREE char *where = place_format(value->place);
        return fail_at(matrix->error, setting->place,
                       "the matrix sets %s itself, at %s; pick cells with --set only.AXIS=LABEL",
                       path, where);
    }
    if (scenario_set(cell, path, node_copy(value), matrix->error) < 0)
        return -1;
    for (const struct key *key = matrix_keys; key->type; key++)
        if (node_get(cell, key->name))
            return fail_at(matrix->error, value->place, "a cell cannot set '%s'", key->name);
    return 0;
}

static int assign_all(const struct matrix *matrix, struct node *cell, const char *prefix,
                      const struct node *settings)
{
    int status = 0;
    for (size_t i = 0; settings && status == 0 && i < settings->children.count; i++) {
        AUTO_FREE char *path = xasprintf("%s%s", prefix, settings->children.items[i]->key);
        status = assign(matrix, cell, path, settings->children.items[i]);
    }
    return status;
}

static int apply_axes(const struct matrix *matrix, struct node *cell, struct node *coordinates)
{
    VEC_EACH (axis, &matrix->axes) {
        size_t index = axis->chosen.items[axis->at];
        const struct node *value = axis->values->children.items[index];
        node_put(coordinates, axis->values->key, node_text("%s", axis->labels.items[index]));
        if ((axis->values->kind == NODE_MAP ? assign_all(matrix, cell, "", value)
                                            : assign(matrix, cell, axis->values->key, value)) < 0)
            return -1;
    }
    return 0;
}

static int apply_rules(const struct matrix *matrix, struct node *cell, bool *skip)
{
    struct binder binder = {.error = matrix->error};
    for (size_t i = 0; matrix->rules && i < matrix->rules->children.count; i++) {
        const struct node *rule = matrix->rules->children.items[i];
        const struct node *skips = node_get(rule, "skip");
        int applying = applies(matrix, rule);
        if (applying < 0)
            return -1;
        if (applying &&
            ((skips && bind_key(&binder, section_key(&rule_section, "skip"), skips, skip) < 0) ||
             assign_all(matrix, cell, "", node_get(rule, "set")) < 0 ||
             assign_all(matrix, cell, "expect.", node_get(rule, "expect")) < 0))
            return -1;
    }
    return 0;
}

char *cell_name(const struct node *coordinates)
{
    struct buffer name = {0};
    VEC_EACH (entry, &coordinates->children)
        buffer_printf(&name, "%s%s=%s", name.size ? " " : "", (*entry)->key, (*entry)->text);
    return buffer_take(&name);
}

/* 1 if the cell was visited, 0 if it is skipped. */
static int visit_cell(const struct matrix *matrix, cell_visitor *visit, void *context)
{
    AUTO_NODE struct node *cell = node_copy(matrix->base);
    AUTO_NODE struct node *coordinates = node_new(NODE_MAP);
    bool skip = false;
    int status = apply_axes(matrix, cell, coordinates) < 0 ? -1 : apply_rules(matrix, cell, &skip);
    if (status == 0 && !skip && (status = visit(cell, coordinates, context, matrix->error)) < 0 &&
        matrix->axes.count > 0) {
        struct error cause = *matrix->error;
        AUTO_FREE char *name = cell_name(coordinates);
        error_format(matrix->error, "%s (in the cell %s)", cause.text, name);
    }
    return status < 0 ? -1 : !skip;
}

static bool next_cell(struct matrix *matrix)
{
    for (size_t i = matrix->axes.count; i-- > 0;) {
        struct axis *axis = &matrix->axes.items[i];
        if (++axis->at < axis->chosen.count)
            return true;
        axis->at = 0;
    }
    return false;
}

static int visit_all(struct matrix *matrix, cell_visitor *visit, void *context)
{
    const struct node *dependent = node_given(matrix->rules) ? matrix->rules : matrix->only;
    if (!node_given(matrix->definition) && node_given(dependent))
        return fail_at(matrix->error, dependent->place, "'%s' needs a matrix, and %s has none",
                       dependent->key, matrix->base->place.file ?: "the scenario");
    if (node_given(matrix->definition) && (read_axes(matrix) < 0 || check_rules(matrix) < 0))
        return -1;
    int visited = 0;
    do {
        int status = visit_cell(matrix, visit, context);
        if (status < 0)
            return -1;
        visited += status;
    } while (next_cell(matrix));
    if (visited == 0 && dependent)
        return fail_at(matrix->error, dependent->place, "every cell is skipped");
    return 0;
}

int matrix_expand(const struct node *document, cell_visitor *visit, void *context,
                  struct error *error)
{
    struct node *base = node_copy(document);
    struct matrix matrix = {base, node_take(base, "matrix"), node_take(base, "cells"),
                            node_take(base, "only"), .error = error};
    int status = visit_all(&matrix, visit, context);
    VEC_EACH (axis, &matrix.axes) {
        strings_free(&axis->labels);
        VEC_FREE(&axis->chosen);
    }
    VEC_FREE(&matrix.axes);
    node_free(matrix.base);
    node_free(matrix.definition);
    node_free(matrix.rules);
    node_free(matrix.only);
    return status;
}
