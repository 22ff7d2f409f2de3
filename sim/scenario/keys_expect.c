/* What a scenario expects. It is bound after the launches. */
#include "sim/scenario/keys.h"

const char *const outcome_names[] = {"completed", "killed", "hang", "failed", NULL};

static const struct key counter = {"a step or version", &key_integer, .max = INT64_MAX};

static int bind_violations(struct binder *binder, const struct key *key, const struct node *node,
                           void *field)
{
    const char *names[INVARIANT_COUNT + 1] = {0};
    for (int invariant = 0; invariant < INVARIANT_COUNT; invariant++)
        names[invariant] = invariant_name(invariant);
    struct key set = {"invariant", key->type, .choices = names};
    unsigned mask;
    if (key_set.bind(binder, &set, node, &mask) < 0)
        return -1;
    *(unsigned *)field |= mask;
    return 0;
}

static int bind_version(struct binder *binder, const struct node *entry, struct expect *expect)
{
    const struct launch *last =
        &binder->scenario->launches.items[binder->scenario->launches.count - 1];
    int param = model_find(&last->job.model, entry->key);
    if (param < 0) {
        AUTO(strings_free) strings names = {0};
        VEC_EACH (each, &last->job.model.params)
            VEC_PUSH(&names, xstrdup(each->name));
        param = choose_word(entry->key, entry->key_place, "parameter", &names, binder->error);
    }
    if (param < 0)
        return -1;
    struct named_version *version = VEC_ADD(&expect->start_versions);
    version->name = last->job.model.params.items[param].name;
    return bind_key(binder, &counter, entry, &version->version);
}

static int bind_versions(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    struct expect *expect = field;
    if (node->kind == NODE_LIST)
        return reject_type(binder, key, node);
    if (node->kind == NODE_TEXT)
        return bind_key(binder, &counter, node, &VEC_ADD(&expect->start_versions)->version);
    VEC_EACH (entry, &node->children)
        if (bind_version(binder, *entry, expect) < 0)
            return -1;
    return 0;
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int bind_steps(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    struct expected_steps *expected = field;
    if (node->kind != NODE_LIST)
        return reject_type(binder, key, node);
    expected->given = true;
    VEC_EACH (step, &node->children)
        if (bind_key(binder, &counter, *step, VEC_ADD(&expected->steps)) < 0)
            return -1;
    VEC_SORT(&expected->steps, ascending);
    return 0;
}

static int bind_saved(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    struct expect *expect = field;
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return reject_type(binder, key, node);
    if (node->children.count > 0 && !binds_real_job(binder))
        return reject(binder, node, "saved needs a real job, as the key 'job' gives");
    VEC_EACH (each, &node->children) {
        const struct node *entry = *each;
        if (entry->kind == NODE_MAP)
            return reject(binder, entry, "name each part in full, as in trainer.pt/sched/step");
        char *value = entry->kind == NODE_LIST ? node_format_line(entry) : xstrdup(entry->text);
        binder_keep(binder, value);
        if (entry->kind != NODE_NULL)
            VEC_PUSH(&expect->saved, {binder_keep(binder, xstrdup(entry->key)), value});
    }
    return 0;
}

static void list_invariants(const struct key *key, strings *words)
{
    (void)key;
    for (int invariant = 0; invariant < INVARIANT_COUNT; invariant++)
        VEC_PUSH(words, xstrdup(invariant_name(invariant)));
}

static const struct key_type violations_type = {"a list of invariants", bind_violations,
                                                "{'type': ['array', 'string']}", true,
                                                list_invariants};
static const struct key_type versions_type = {"a number, or a mapping by name", bind_versions,
                                              "{'type': ['integer', 'object']}"};
static const struct key_type saved_type = {"a mapping from a part's name to its value", bind_saved,
                                           "{'type': 'object'}", true};
static const struct key_type steps_type = {"a list of steps", bind_steps,
                                           "{'type': 'array', 'items': {'type': 'integer'}}"};

#define AT(field) offsetof(struct expect, field)
static const struct key expect_keys[] = {
    {"outcome", &key_choice, AT(outcome), "completed", "how the last launch ends",
     .choices = outcome_names},
    {"violations", &violations_type, AT(violations), "[]", "exactly these are violated"},
    {"violations_include", &violations_type, AT(violations), NULL, "at least these are violated"},
    {"resumed_from", &key_integer, AT(resumed_from), NULL,
     "the checkpoint that the last launch loads; null is none", 0, INT64_MAX, .nullable = true},
    {"resumed_from_save", &key_integer, AT(resumed_from_save), NULL,
     "the same as the number of a save, from 1", 1, INT64_MAX, .nullable = true},
    {"saved", &saved_type, 0, NULL, "with job: values of parts in the last launch's first save"},
    {"start_step", &key_integer, AT(start_step), NULL, "where the last launch starts", 0, INT64_MAX,
     .nullable = true},
    {"end_step", &key_integer, AT(end_step), NULL, "the lowest step of any ps at the end", 0,
     INT64_MAX, .nullable = true},
    {"start_versions", &versions_type, 0, NULL, "what the ps hold when the last launch starts"},
    {"checkpoints", &steps_type, AT(checkpoints), NULL, "the steps on disk at the end"},
    {"evaluated", &steps_type, AT(evaluated), NULL, "the steps that the last launch evaluates"},
    {"warnings_include", &key_texts, AT(warnings_include), NULL,
     "each is part of some warning, of any launch"},
    {"error_includes", &key_text, AT(error_includes), NULL, "part of the last launch's error",
     .nullable = true},
    {0},
};
#undef AT

static int finish_expect(struct binder *binder, const struct node *node, void *target)
{
    struct expect *expect = target;
    const struct node *exactly = node_get(node, "violations");
    const struct node *at_least = node_get(node, "violations_include");
    if (node_given(exactly) && node_given(at_least)) {
        unsigned listed = 0;
        if (bind_violations(binder, section_key(&expect_section, "violations"), exactly, &listed) <
            0)
            return -1;
        if (listed != expect->violations)
            return reject(binder, at_least,
                          "violations_include names an invariant that 'violations' rules out");
    }
    /* An empty violations_include must not excuse every violation. */
    expect->others_may_appear = !node_given(exactly) && expect->violations != 0;
    return 0;
}

const struct section expect_section = {"expect", expect_keys, finish_expect};
