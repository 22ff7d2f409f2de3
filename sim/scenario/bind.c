/* Fills structs from a document, as the key tables say. */
#include <strings.h>

#include "sim/base/parse.h"
#include "sim/scenario/keys.h"

enum { MAX_NAMES_LISTED = 24 };

char *binder_keep(struct binder *binder, char *text)
{
    VEC_PUSH(&binder->scenario->texts, text);
    return text;
}

void type_error(struct binder *binder, const struct key *key, const struct node *node)
{
    AUTO_FREE char *found = node_format_line(node);
    error_at(binder->error, node->place, "%s takes %s, not %.80s", key->name, key->type->name,
             node->kind == NODE_NULL && !*node->text ? "an empty value" : found);
}

/* "; did you mean 'a'? (there are: a, b)" */
static char *suggest(const char *word, const strings *names)
{
    /* Text that was copied from a web page or a word processor looks right, and is not. */
    if (strstr(word, "\u00a0"))
        return xstrdup("; it holds a no-break space, so retype its spaces");
    if (strstr(word, "\u201c") || strstr(word, "\u2018"))
        return xstrdup("; replace its typographic quotes with plain ones");
    struct nearest nearest = {word};
    VEC_EACH (name, names)
        nearest_offer(&nearest, *name);
    if (!nearest.best)
        return xstrdup("; there is none");
    struct buffer out = {0};
    buffer_printf(&out, "; did you mean '%s'?", nearest.best);
    if (names->count > 1 && names->count <= MAX_NAMES_LISTED) {
        VEC_EACH (name, names)
            buffer_printf(&out, "%s%s", name == names->items ? " (one of: " : ", ", *name);
        buffer_printf(&out, ")");
    }
    return buffer_take(&out);
}

int choose_word(const char *word, struct place place, const char *what, const strings *names,
                struct error *error)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcasecmp(names->items[i], word) == 0)
            return (int)i;
    AUTO_FREE char *hint = suggest(word, names);
    return fail_at(error, place, "unknown %s '%.80s'%s", what, word, hint);
}

const struct key *section_key(const struct section *section, const char *name)
{
    for (const struct key *key = section->keys; key->type; key++) {
        const struct key *found = key->type == &key_include ? section_key(key->section, name)
                                  : strcasecmp(key->name, name) == 0 ? key
                                                                     : NULL;
        if (found)
            return found;
    }
    return NULL;
}

static void list_names(const struct section *section, strings *names)
{
    for (const struct section *kind = section->kinds; kind && kind->keys; kind++)
        VEC_PUSH(names, xstrdup(kind->keys[0].name));
    for (const struct key *key = section->keys; key && key->type; key++) {
        if (key->type == &key_include)
            list_names(key->section, names);
        else
            VEC_PUSH(names, xstrdup(key->name));
    }
}

static int unknown_key(const struct section *section, const struct node *entry, struct error *error)
{
    AUTO(strings_free) strings names = {0};
    list_names(section, &names);
    AUTO_FREE char *hint = suggest(entry->key, &names);
    /* To YAML {kill:all} is one key, and {steps: 1,000} is two. */
    bool digits = *entry->key && !entry->key[strspn(entry->key, "0123456789")];
    bool glued = strchr(entry->key, ':') && !strstr(entry->key, "\u00a0");
    return fail_at(error, entry->key_place, "unknown key '%.80s' in %s%s", entry->key,
                   section->what,
                   glued    ? "; put a space after the colon"
                   : digits ? "; write a number without a comma"
                            : hint);
}

static int check_mapping(const struct section *section, const struct node *node,
                         struct error *error)
{
    if (node->kind == NODE_MAP || node->kind == NODE_NULL)
        return 0;
    AUTO_FREE char *found = node_format_line(node);
    return fail_at(error, node->place, "%s must be a mapping of keys to values, not %.80s",
                   section->what, found);
}

int check_keys(const struct section *section, const struct node *node, struct error *error)
{
    if (check_mapping(section, node, error) < 0)
        return -1;
    VEC_EACH (entry, &node->children) {
        if (!section_key(section, (*entry)->key))
            return unknown_key(section, *entry, error);
        for (struct node **earlier = node->children.items; earlier < entry; earlier++)
            if (strcasecmp((*earlier)->key, (*entry)->key) == 0)
                return fail_at(error, (*entry)->key_place, "the key '%s' repeats '%s'",
                               (*entry)->key, (*earlier)->key);
    }
    return 0;
}

int bind_key(struct binder *binder, const struct key *key, const struct node *node, void *field)
{
    if (node->kind == NODE_NULL && !key->nullable && !key->type->takes_null)
        return reject_type(binder, key, node);
    return key->type->bind ? key->type->bind(binder, key, node, field) : 0;
}

/* Kept for good, since a search binds thousands of scenarios. */
static const struct node *parsed_fallback(const struct key *key, struct error *error)
{
    static VEC(struct {
        const struct key *key;
        struct node *node;
    }) parsed;
    VEC_EACH (known, &parsed)
        if (known->key == key)
            return known->node;
    struct node *node = document_parse_value(key->fallback, key->name, error);
    if (node)
        VEC_PUSH(&parsed, {key, node});
    return node;
}

static int bind_default(struct binder *binder, const struct key *key, struct place place,
                        void *field)
{
    if (key->type == &key_group)
        return bind_key(binder, key, &(struct node){NODE_MAP, place, (char *)""}, field);
    if (!key->fallback || !key->type->bind)
        return 0;
    /* Nearly all are one word, and starting a YAML parser for each would double a read's time. */
    if (!strchr("[{", *key->fallback)) {
        enum node_kind kind = strcmp(key->fallback, "null") == 0 ? NODE_NULL : NODE_TEXT;
        return bind_key(binder, key, &(struct node){kind, place, (char *)key->fallback}, field);
    }
    const struct node *node = parsed_fallback(key, binder->error);
    return node ? bind_key(binder, key, node, field) : -1;
}

int bind_rows(struct binder *binder, const struct section *section, const struct node *node,
              void *target)
{
    for (const struct key *key = section->keys; key->type; key++) {
        void *field = (char *)target + key->offset;
        if (key->type == &key_include) {
            if (bind_rows(binder, key->section, node, field) < 0)
                return -1;
            continue;
        }
        const struct node *value = node_get(node, key->name);
        if (key->required && !node_given(value))
            return reject(binder, value ? value : node, "%s needs '%s'", section->what, key->name);
        if ((value ? bind_key(binder, key, value, field)
                   : bind_default(binder, key, node->place, field)) < 0)
            return -1;
    }
    return section->finish ? section->finish(binder, node, target) : 0;
}

static bool any_kind_has(const struct section *section, const char *name)
{
    for (const struct section *kind = section->kinds; kind->keys; kind++)
        if (section_key(kind, name))
            return true;
    return false;
}

static int choose_kind(const struct section *section, const struct node *node, struct error *error)
{
    if (check_mapping(section, node, error) < 0)
        return -1;
    VEC_EACH (entry, &node->children)
        for (int kind = 0; section->kinds[kind].keys; kind++)
            if (strcasecmp((*entry)->key, section->kinds[kind].keys[0].name) == 0)
                return kind;
    VEC_EACH (entry, &node->children)
        if (!any_kind_has(section, (*entry)->key))
            return unknown_key(section, *entry, error);
    AUTO(buffer_free) struct buffer names = {0};
    for (const struct section *kind = section->kinds; kind->keys; kind++)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", kind->keys[0].name);
    return fail_at(error, node->place, "%s needs one of: %s", section->what, buffer_text(&names));
}

int bind_section(struct binder *binder, const struct section *section, const struct node *node,
                 void *target)
{
    if (!section->kinds)
        return check_keys(section, node, binder->error) < 0
                   ? -1
                   : bind_rows(binder, section, node, target);
    int kind = choose_kind(section, node, binder->error);
    if (kind < 0)
        return -1;
    memcpy(target, &kind, sizeof kind);
    if (bind_section(binder, &section->kinds[kind], node, target) < 0)
        return -1;
    return section->finish ? section->finish(binder, node, target) : 0;
}
