/*
 * The keys that faults share, and the list of their kinds, which sim/faults fills. They are bound
 * last, so the launch's job is known.
 */
#include "runtime/protocol/points.h"
#include "sim/base/pattern.h"
#include "sim/scenario/keys.h"

enum { MAX_FAULT_KINDS = 64 };

/* Both arrays are in order of name. */
struct kind_list {
    struct section keys[MAX_FAULT_KINDS + 1];
    const struct fault_type *types[MAX_FAULT_KINDS];
};
static struct kind_list in_faults, in_before;

void fault_keys_register(const struct section *keys, const struct fault_type *type, bool before)
{
    struct kind_list *list = before ? &in_before : &in_faults;
    size_t at = 0;
    while (list->keys[at].keys)
        at++;
    if (at == MAX_FAULT_KINDS)
        die("too many kinds of fault");
    for (; at > 0 && strcmp(list->keys[at - 1].keys->name, keys->keys->name) > 0; at--) {
        list->keys[at] = list->keys[at - 1];
        list->types[at] = list->types[at - 1];
    }
    list->keys[at] = *keys;
    list->types[at] = type;
}

#define AT(field) offsetof(struct fault, field)
static const struct key optional_keys[] = {
    {"optional", &key_flag, AT(optional), "false",
     "it may have no effect, as when a fix makes it harmless"},
    {0},
};

const struct section optional_section = {"a fault", optional_keys};

static const struct key moment_keys[] = {
    /* The first rows are in the order of enum moment_kind. */
    {"after_step", &key_integer, AT(when.number), NULL,
     "once this step, and any blocking save due at it, is done", 0, MAX_STEPS},
    {"at", &key_text, AT(when.point), NULL, "at a named point; `ckptsim list` shows them"},
    {"at_op", &key_integer, AT(when.number), NULL, "just before this file operation, from 1", 1,
     INT64_MAX},
    {"at_time", &key_duration, AT(when.number), NULL, "this long after the launch began", 0,
     MAX_DURATION},
    {"after_save", &key_integer, AT(when.number), NULL,
     "once this save is whole; saves count from 1, as in the uninterrupted run", 1, MAX_STEPS},
    {"in_save", &key_integer, AT(when.number), NULL,
     "just before the victim's first file operation in this save", 1, MAX_STEPS},
    {"at_output", &key_text, AT(when.point), NULL,
     "with job: when a line of output matches this regular expression"},
    {"nth", &key_integer, AT(when.number), NULL,
     "with at or at_output: which arrival; the first by default", 1, INT64_MAX},
    {"by", &key_roles, AT(when.by), NULL,
     "with at, at_op, in_save or at_output: whose arrivals count; the victim's if it passes there, "
     "else everyone's"},
    {"after_bytes", &key_size, AT(when.after_bytes), "null",
     "wait from that moment until so many more bytes are written, and fire within the write",
     .nullable = true},
    {NULL, &key_include, .section = &optional_section},
    {0},
};

static int check_pattern(struct binder *binder, const struct node *node, struct moment *when)
{
    const struct node *given = node_near(node, "at_output");
    if (!binds_real_job(binder))
        return reject(binder, given, "at_output needs a real job, as the key 'job' gives");
    struct pattern *pattern = pattern_compile("at_output", when->point, binder->error);
    if (!pattern)
        return reject(binder, given, "%s", binder->error->text);
    pattern_free(pattern);
    if (!node_get(node, "nth"))
        when->number = 1;
    return 0;
}

static int resolve_point(struct binder *binder, const struct node *node, struct fault *fault)
{
    struct moment *when = &fault->when;
    const struct job *job = &binder->launch->job;
    AUTO(points_free) points all = {0};
    AUTO(strings_free) strings names = {0};
    points_list(job, &all);
    VEC_EACH (point, &all)
        VEC_PUSH(&names, xstrdup(point->name));
    int found =
        choose_word(when->point, node_near(node, "at")->place, "point", &names, binder->error);
    struct role_range passers = {0};
    if (found >= 0) {
        when->point = binder_keep(binder, xstrdup(all.items[found].name));
        passers = all.items[found].roles;
    }
    if (found < 0)
        return -1;

    if (!node_get(node, "nth"))
        when->number = 1;
    if (when->by == ALL_ROLES || range_has(passers, when->by))
        return 0;
    if (node_get(node, "by"))
        return reject(binder, node_near(node, "by"), "%s never passes %s; %s does",
                      role_name(&job->cluster, when->by).text, when->point,
                      role_name(&job->cluster, passers.first).text);
    when->by = ALL_ROLES;
    return 0;
}

/* Include the moment's keys after the row that sets the victim. */
static int finish_moment(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    struct moment *when = &fault->when;
    if (in_faults.keys[fault->kind].keys->type != &key_roles)
        fault->role = ALL_ROLES;
    int given = 0;
    for (enum moment_kind kind = AFTER_STEP; kind <= AT_OUTPUT; kind++) {
        if (node_get(node, moment_keys[kind].name)) {
            when->kind = kind;
            given++;
        }
    }
    if (given != 1)
        return reject(binder, node,
                      "a fault needs exactly one of after_step, at, at_op, at_time, "
                      "after_save, in_save, at_output");
    if (binds_real_job(binder) && (when->kind == AFTER_STEP || when->kind == AT_POINT))
        return reject(binder, node_near(node, moment_keys[when->kind].name),
                      "only the simulated job can honour '%s'; a real job has after_save, in_save, "
                      "at_output, at_op and at_time",
                      moment_keys[when->kind].name);
    bool counts_arrivals = moment_has_arriver(when->kind);
    if (node_get(node, "nth") && when->kind != AT_POINT && when->kind != AT_OUTPUT)
        return reject(binder, node_near(node, "nth"), "nth goes only with 'at' or 'at_output'");
    if (node_get(node, "by") && !counts_arrivals)
        return reject(binder, node_near(node, "by"),
                      "by goes only with 'at', 'at_op', 'in_save' or 'at_output'");
    if (!node_get(node, "by"))
        when->by = counts_arrivals ? fault->role : ALL_ROLES;
    when->by_given = node_get(node, "by") != NULL;
    if (when->kind == AT_OUTPUT)
        return check_pattern(binder, node, when);
    return when->kind == AT_POINT ? resolve_point(binder, node, fault) : 0;
}

const struct section moment_section = {"a fault", moment_keys, finish_moment};

static const struct key span_keys[] = {
    {"times", &key_integer, AT(times), "null", "it ends once it has struck so often", 1, INT64_MAX,
     .nullable = true},
    {"for", &key_duration, AT(duration), "null", "it ends after this long", 1, MAX_DURATION,
     .nullable = true},
    {"lasting", &key_tristate, AT(lasting), "null",
     "true: until the launch ends; false: it strikes once"},
    {0},
};

static int finish_span(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    if (fault->lasting == 1 && (fault->times >= 0 || fault->duration >= 0))
        return reject(binder, node_near(node, "lasting"),
                      "a lasting fault takes neither 'times' nor 'for'");
    if (fault->lasting == 0 && fault->times < 0 && fault->duration < 0)
        fault->times = 1;
    return 0;
}

const struct section span_section = {"a fault", span_keys, finish_span};

int strike_once_by_default(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->lasting = fault->lasting == 1;
    return finish_span(binder, node, target);
}

#undef AT

static int finish_entry(struct binder *binder, const struct node *node, struct fault *fault,
                        const struct kind_list *list)
{
    fault->type = list->types[fault->kind];
    if (!section_key(&list->keys[fault->kind], "times"))
        fault->times = -1;
    fault->text = binder_keep(binder, node_format_line(node));
    fault->place = binder_keep(binder, place_format(node->place));
    return 0;
}

static int finish_fault(struct binder *binder, const struct node *node, void *target)
{
    return finish_entry(binder, node, target, &in_faults);
}

static int finish_before(struct binder *binder, const struct node *node, void *target)
{
    return finish_entry(binder, node, target, &in_before);
}

const struct section fault_section = {"a fault", NULL, finish_fault, sizeof(struct fault),
                                      in_faults.keys};
const struct section damage_section = {"an item of 'before'", NULL, finish_before,
                                       sizeof(struct fault), in_before.keys};
