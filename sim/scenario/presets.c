#include "sim/scenario/presets.h"

#include "sim/scenario/keys.h"

static const struct {
    const char *name, *text;
} presets[] = {
#include "presets.inc"
};

size_t preset_count(void)
{
    return COUNT_OF(presets);
}

const char *preset_name(size_t index)
{
    return presets[index].name;
}

static const struct node *preset_document(size_t index, struct error *error)
{
    static struct node *parsed[COUNT_OF(presets)];
    if (!parsed[index]) {
        AUTO_FREE char *name = xasprintf("(preset) %s.yaml", presets[index].name);
        parsed[index] =
            document_parse(presets[index].text, strlen(presets[index].text), name, error);
    }
    return parsed[index];
}

const char *preset_description(size_t index)
{
    struct error error;
    const struct node *description = node_get(preset_document(index, &error), "description");
    return description ? description->text : "";
}

void protocol_spell_out(struct node *settings)
{
    struct node *protocol = node_get(settings, "protocol");
    if (node_is(protocol, NODE_TEXT))
        node_wrap(protocol, "base");
}

static struct node *resolve_preset(const struct node *name, size_t depth, struct error *error);

static struct node *extend(const struct node *base, const struct node *protocol, size_t depth,
                           struct error *error)
{
    if (check_keys(&protocol_section, protocol, error) < 0)
        return NULL;
    struct node *whole = base ? resolve_preset(base, depth, error) : node_new(NODE_MAP);
    if (!whole)
        return NULL;
    node_merge(whole, protocol);
    if (plans_edit(whole, error) == 0)
        return whole;
    node_free(whole);
    return NULL;
}

static struct node *resolve_preset(const struct node *name, size_t depth, struct error *error)
{
    if (depth > COUNT_OF(presets))
        return fail_null_at(error, name->place, "the preset %s extends itself", name->text);
    char *all[COUNT_OF(presets)];
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        all[i] = (char *)presets[i].name;
    int index =
        choose_word(name->text, name->place, "preset", &(strings){all, COUNT_OF(all)}, error);
    const struct node *preset = index < 0 ? NULL : preset_document(index, error);
    struct node *whole = preset ? extend(node_get(preset, "base"), preset, depth + 1, error) : NULL;
    if (whole)
        node_put(whole, "base", node_text("%s", presets[index].name));
    return whole;
}

struct node *protocol_resolve(const struct node *protocol, struct error *error)
{
    struct node standard = {NODE_TEXT,
                            .text = (char *)section_key(&protocol_section, "base")->fallback};
    if (!node_given(protocol))
        return resolve_preset(&standard, 0, error);
    AUTO_NODE struct node *own = node_copy(protocol);
    AUTO_NODE struct node *base = node_take(own, "base");
    return extend(node_given(base) ? base : &standard, own, 0, error);
}
