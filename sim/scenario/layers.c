#include "sim/scenario/layers.h"

#include <strings.h>

#include "sim/scenario/keys.h"
#include "sim/scenario/presets.h"

int scenario_set(struct node *scenario, const char *path, struct node *value, struct error *error)
{
    protocol_spell_out(scenario);
    struct node *launches = node_get(scenario, "launches");
    if (launches)
        VEC_EACH (launch, &launches->children)
            protocol_spell_out(*launch);
    return node_set(scenario, path, value, error);
}

/* All that follows "only." is one axis's name, which may be a path with dots of its own. */
static char *spell_path(const char *path, int length)
{
    const int prefix = sizeof "only." - 1;
    if (length > prefix && strncasecmp(path, "only.", prefix) == 0 && path[prefix] != '[')
        return xasprintf("only[%.*s]", length - prefix, path + prefix);
    return xstrndup(path, length);
}

int scenario_apply_setting(struct node *scenario, const char *setting, struct error *error)
{
    const char *equals = strchr(setting, '=');
    if (!equals)
        return fail(error, "--set %s: a setting is KEY=VALUE, as in train.steps=100", setting);
    AUTO_FREE char *name = xasprintf("--set %.200s", setting);
    AUTO_FREE char *path = spell_path(setting, (int)(equals - setting));
    struct node *value = document_parse_value(equals + 1, name, error);
    return value ? scenario_set(scenario, path, value, error) : -1;
}

/* Parameters' names, unlike keys, differ by letter case. */
static int merge_by_name(struct node *params, const struct node *changes, struct error *error)
{
    VEC_EACH (each, &changes->children) {
        const struct node *change = *each;
        struct node *old = node_get_exact(params, change->key);
        if (!old && !node_given(change))
            return fail_at(error, change->key_place, "there is no '%s' among the %s to remove",
                           change->key, changes->key);
        if (!node_given(change)) {
            node_free(node_detach(params, old));
        } else if (!old) {
            node_append(params, node_copy(change));
        } else {
            if (old->kind == NODE_LIST && change->kind == NODE_MAP)
                node_wrap(old, "shape");
            node_merge(old, change);
        }
    }
    return 0;
}

/* Rewrites a launch's `tensors` and `tables`, which are changes, as the whole of each. */
static int complete_model(const struct node *below, struct node *model, struct error *error)
{
    for (const struct key *key = model_section.keys; key->type; key++) {
        struct node *changes = node_get(model, key->name);
        const struct node *old = node_get(below, key->name);
        if (!node_is(changes, NODE_MAP) || (old && old->kind != NODE_MAP))
            continue;
        struct node *params =
            old ? node_copy(old) : document_parse_value(key->fallback, key->name, error);
        if (!params || merge_by_name(params, changes, error) < 0) {
            node_free(params);
            return -1;
        }
        node_replace(changes, params);
    }
    return 0;
}

static void lay_over(struct node *settings, const struct node *layer)
{
    struct node *model = node_get(settings, "model");
    for (const struct key *key = model_section.keys; key->type; key++)
        if (node_get(node_get(layer, "model"), key->name))
            node_remove(model, key->name);
    if (node_given(node_get(layer, "tf_config")))
        node_remove(settings, "cluster");
    if (node_get(layer, "tf_config"))
        node_remove(settings, "tf_config");
    if (node_given(layer))
        node_merge(settings, layer);
}

static struct node *settings_of(const struct node *scenario)
{
    struct node *settings = node_new(NODE_MAP);
    settings->place = scenario->place;
    VEC_EACH (entry, &scenario->children)
        if (section_key(&settings_section, (*entry)->key))
            node_append(settings, node_copy(*entry));
    return settings;
}

static struct node *take_protocol(struct node *top, struct node *own, struct error *error)
{
    protocol_spell_out(top);
    protocol_spell_out(own);
    AUTO_NODE struct node *protocol = node_take(top, "protocol");
    AUTO_NODE struct node *changes = node_take(own, "protocol");
    if (protocol && changes) {
        /* Two plug-ins do not add up to one. */
        for (enum decision_kind kind = 0; kind < DECISION_KINDS; kind++)
            if (node_given(node_get(changes, decision_kind_names[kind])))
                node_remove(protocol, decision_kind_names[kind]);
        node_merge(protocol, changes);
    }
    return protocol_resolve(protocol ? protocol : changes, error);
}

static int merge_layers(struct node *flat, struct node *top, struct node *own, struct error *error)
{
    struct node *protocol = take_protocol(top, own, error);
    if (!protocol)
        return -1;
    node_put(flat, "protocol", protocol);
    const struct node *defaults = node_get(protocol, "defaults");
    if (defaults && check_keys(&settings_section, defaults, error) < 0)
        return -1;
    if (defaults && node_get(defaults, "protocol"))
        return fail_at(error, defaults->place, "a protocol's defaults cannot set the protocol");
    lay_over(flat, defaults);
    lay_over(flat, top);
    if (complete_model(node_get(flat, "model"), node_get(own, "model"), error) < 0)
        return -1;
    lay_over(flat, own);
    return 0;
}

struct node *launch_flatten(const struct node *scenario, const struct node *launch,
                            struct error *error)
{
    struct node *flat = node_new(NODE_MAP);
    AUTO_NODE struct node *top = settings_of(scenario);
    AUTO_NODE struct node *own = node_copy(launch);
    if (merge_layers(flat, top, own, error) == 0)
        return flat;
    node_free(flat);
    return NULL;
}
