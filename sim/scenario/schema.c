#include "sim/scenario/schema.h"

#include "sim/scenario/keys.h"

struct definition {
    const struct section *section;
    char *name;
};

struct builder {
    VEC(struct definition) named;
    json_t *definitions;
};

static json_t *parse_fragment(const char *fragment)
{
    AUTO_FREE char *text = xstrdup(fragment);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *schema = json_loads(text, 0, NULL);
    if (!schema)
        die("a key's type has the broken schema %s", fragment);
    return schema;
}

static bool allows(const json_t *schema, const char *type)
{
    const json_t *types = json_object_get(schema, "type");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (strcmp(json_string_value(json_array_get(types, i)), type) == 0)
            return true;
    return json_is_string(types) && strcmp(json_string_value(types), type) == 0;
}

static json_t *key_schema(struct builder *builder, const struct key *key);

static void add_properties(struct builder *builder, const struct section *section, json_t *into)
{
    for (const struct key *key = section->keys; key->type; key++) {
        if (key->type == &key_include)
            add_properties(builder, key->section, into);
        else
            json_object_set_new(into, key->name, key_schema(builder, key));
    }
}

/* No key is required, since a preset or another layer may supply it. */
static json_t *section_schema(struct builder *builder, const struct section *section)
{
    if (section->kinds) {
        json_t *kinds = json_array();
        for (const struct section *kind = section->kinds; kind->keys; kind++) {
            json_t *schema = section_schema(builder, kind);
            json_object_set_new(schema, "required", json_pack("[s]", kind->keys[0].name));
            json_array_append_new(kinds, schema);
        }
        return json_pack("{so}", "anyOf", kinds);
    }
    json_t *properties = json_object();
    add_properties(builder, section, properties);
    return json_pack("{s[ss] so sb}", "type", "object", "null", "properties", properties,
                     "additionalProperties", false);
}

/* Each section is defined once, under the name of the first key that holds it. */
static json_t *reference_to(struct builder *builder, const struct section *section,
                            const char *key_name)
{
    VEC_EACH (known, &builder->named)
        if (known->section == section)
            return json_pack("{ss+}", "$ref", "#/definitions/", known->name);
    char *name = json_object_get(builder->definitions, key_name)
                     ? xasprintf("%s-%zu", key_name, builder->named.count)
                     : xstrdup(key_name);
    VEC_PUSH(&builder->named, {section, name});
    json_object_set_new(builder->definitions, name, json_null());
    json_object_set_new(builder->definitions, name, section_schema(builder, section));
    return reference_to(builder, section, name);
}

static json_t *words_schema(const struct key *key)
{
    AUTO(strings_free) strings words = {0};
    key_words(key, &words);
    json_t *list = words.count ? json_array() : NULL;
    VEC_EACH (word, &words)
        json_array_append_new(list, json_string(*word));
    return list ? json_pack("{so}", "enum", list) : NULL;
}

/* Adds each form that the key's value may take. */
static void add_forms(struct builder *builder, const struct key *key, json_t *forms)
{
    json_auto_t *own = parse_fragment(key->type->schema);
    json_auto_t *words = words_schema(key);
    json_auto_t *section =
        key_section(key) ? reference_to(builder, key_section(key), key->name) : NULL;
    json_t *each_value = json_object_get(own, "additionalProperties");
    if (words)
        json_array_append(forms, words);
    if (json_object_get(own, "items")) {
        /* It says by itself what its lists hold. */
        json_array_append(forms, own);
        if (section)
            json_array_append(forms, section);
    } else if (allows(own, "array") && (words || section)) {
        json_array_append_new(
            forms, json_pack("{ss sO}", "type", "array", "items", words ? words : section));
        if (words)
            json_array_append_new(forms, json_pack("{ss}", "const", "all"));
    } else if (section && each_value) {
        json_array_append_new(forms,
                              json_pack("{ss s{s[O{ss}]}}", "type", "object",
                                        "additionalProperties", "anyOf", section, "type", "array"));
    } else {
        if (section)
            json_array_append(forms, section);
        if ((!section && !words) || json_object_get(own, "pattern"))
            json_array_append(forms, own);
    }
    if (key->type == &key_integer || key->type == &key_real) {
        /* A bound near 2^63 is more than an editor's numbers hold. */
        if (key->min || key->max)
            json_object_set_new(own, "minimum", json_integer(key->min));
        if (key->max && key->max <= INT32_MAX)
            json_object_set_new(own, "maximum", json_integer(key->max));
        /* To some YAML parsers 1_000 and 1e-3 are text. */
        json_array_append_new(
            forms, json_pack("{ssss}", "type", "string", "pattern", "^[-+]?[0-9.][-+0-9._eE]*$"));
    }
    if (key->nullable || (key->type->takes_null && key->type->bind))
        json_array_append_new(forms, json_pack("{ss}", "type", "null"));
}

static json_t *key_schema(struct builder *builder, const struct key *key)
{
    json_t *forms = json_array();
    add_forms(builder, key, forms);
    json_t *schema = json_pack("{ss so}", "description", key->help, "anyOf", forms);
    if (key->fallback && !strchr("[{", *key->fallback)) {
        json_t *value = json_loads(key->fallback, JSON_DECODE_ANY, NULL);
        json_object_set_new(schema, "default", value ? value : json_string(key->fallback));
    }
    return schema;
}

json_t *scenario_schema(void)
{
    struct builder builder = {.definitions = json_object()};
    json_t *schema = json_pack("{ssss}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "ckptsim scenario");
    json_object_update_new(schema, section_schema(&builder, &scenario_section));
    json_object_set_new(schema, "type", json_string("object"));
    json_object_set_new(schema, "patternProperties", json_pack("{s{}}", "^x-"));
    json_object_set_new(schema, "definitions", builder.definitions);
    VEC_EACH (known, &builder.named)
        free(known->name);
    VEC_FREE(&builder.named);
    return schema;
}

char *scenario_schema_text(void)
{
    json_auto_t *schema = scenario_schema();
    AUTO_FREE char *json = json_dumps(schema, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    if (!json)
        die("out of memory");
    return xasprintf("%s\n", json);
}
