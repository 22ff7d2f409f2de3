/* A decision: a built-in's name, or the user's own logic. */
#include "sim/scenario/keys.h"

static enum decision_kind kind_of(const struct key *key)
{
    enum decision_kind kind = 0;
    while (kind < DECISION_KINDS - 1 && strcmp(decision_kind_names[kind], key->name) != 0)
        kind++;
    return kind;
}

static int bind_builtin(struct binder *binder, const struct key *key, const struct node *node,
                        struct decision *decision)
{
    if (decision_find(kind_of(key), node->text, decision))
        return 0;
    strings names = {0};
    for (const struct builtin_decision *builtin = builtin_decisions; builtin->name; builtin++)
        if (plugin_supplies(&builtin->functions, kind_of(key)))
            VEC_PUSH(&names, xstrdup(builtin->name));
    choose_word(node->text, node->place, key->name, &names, binder->error);
    strings_free(&names);
    return -1;
}

static int bind_decision(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    return bind_builtin(binder, key, node, field);
}

const struct key_type key_decision = {"a built-in's name or a plug-in", bind_decision,
                                      "{'type': ['string', 'object']}"};
