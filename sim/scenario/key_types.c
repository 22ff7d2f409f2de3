/* The types that a key's row can name. */
#include <inttypes.h>
#include <strings.h>

#include "runtime/protocol/template.h"
#include "sim/base/parse.h"
#include "sim/scenario/keys.h"

enum { MAX_PATH_BYTES = 512 };

static int bind_tristate(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    *(int *)field = -1;
    for (size_t i = 0; node->kind == NODE_TEXT && i < COUNT_OF(words); i++)
        if (strcasecmp(node->text, words[i]) == 0)
            *(int *)field = (int)(i % 2);
    return *(int *)field >= 0 || node->kind == NODE_NULL ? 0 : reject_type(binder, key, node);
}

static int bind_flag(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    int value;
    if (bind_tristate(binder, key, node, &value) < 0)
        return -1;
    *(bool *)field = value == 1;
    return 0;
}

static struct short_text format_integer(int64_t value)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

static int check_range(struct binder *binder, const struct key *key, const struct node *node,
                       long double value, struct short_text (*format)(int64_t))
{
    if ((key->min == 0 && key->max == 0) || (value >= key->min && value <= key->max))
        return 0;
    return reject(binder, node, "%s is %s, but must be between %s and %s", key->name, node->text,
                  format(key->min).text, format(key->max).text);
}

static int bind_number(struct binder *binder, const struct key *key, const struct node *node,
                       int64_t *field, int (*parse)(const char *, int64_t *, struct error *),
                       struct short_text (*format)(int64_t))
{
    if (node->kind == NODE_NULL) {
        *field = -1;
        return 0;
    }
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    if (parse(node->text, field, binder->error) < 0)
        return reject(binder, node, "%s: %s", key->name, binder->error->text);
    return check_range(binder, key, node, *field, format);
}

static int bind_integer(struct binder *binder, const struct key *key, const struct node *node,
                        void *field)
{
    return bind_number(binder, key, node, field, parse_integer, format_integer);
}

static int bind_size(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    return bind_number(binder, key, node, field, parse_size, format_size);
}

static int bind_duration(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    return bind_number(binder, key, node, field, parse_duration, format_duration);
}

static int bind_real(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    if (parse_real(node->text, field, binder->error) < 0)
        return reject(binder, node, "%s: %s", key->name, binder->error->text);
    return check_range(binder, key, node, *(double *)field, format_integer);
}

void key_words(const struct key *key, strings *words)
{
    if (key->type->list_words)
        key->type->list_words(key, words);
    for (const char *const *choice = key->choices; choice && *choice; choice++)
        VEC_PUSH(words, xstrdup(*choice));
}

static int find_choice(struct binder *binder, const struct key *key, const struct node *node)
{
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    strings names = {(char **)key->choices};
    while (key->choices[names.count])
        names.count++;
    return choose_word(node->text, node->place, key->name, &names, binder->error);
}

static int bind_choice(struct binder *binder, const struct key *key, const struct node *node,
                       void *field)
{
    int choice = find_choice(binder, key, node);
    memcpy(field, &choice, sizeof choice);
    return choice < 0 ? -1 : 0;
}

static int bind_set(struct binder *binder, const struct key *key, const struct node *node,
                    void *field)
{
    unsigned *mask = field;
    *mask = 0;
    const char *word = node->kind == NODE_NULL && key->fallback ? key->fallback : node->text;
    if (strcasecmp(word, "all") == 0) {
        for (int bit = 0; key->choices[bit]; bit++)
            *mask |= 1U << bit;
        return 0;
    }
    bool single = node->kind == NODE_TEXT || node->kind == NODE_MAP;
    for (size_t i = 0; i < (single ? 1 : node->children.count); i++) {
        int bit = find_choice(binder, key, single ? node : node->children.items[i]);
        if (bit < 0)
            return -1;
        *mask |= 1U << bit;
    }
    return 0;
}

static int bind_text(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        return reject(binder, node, "%s takes text; put it in quotes if it starts with %s",
                      key->name, node->kind == NODE_MAP ? "{" : "[");
    *(char **)field = node->kind == NODE_NULL ? NULL : binder_keep(binder, xstrdup(node->text));
    return 0;
}

static int bind_texts(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    bool single = node->kind == NODE_TEXT || node->kind == NODE_MAP;
    for (size_t i = 0; i < (single ? 1 : node->children.count); i++) {
        const struct node *item = single ? node : node->children.items[i];
        if (item->kind != NODE_TEXT)
            return reject_type(binder, key, item);
        VEC_PUSH((strings *)field, xstrdup(item->text));
    }
    return 0;
}

static bool has_control_character(const char *text)
{
    while ((unsigned char)*text >= ' ' && *text != 0x7f)
        text++;
    return *text != '\0';
}

bool is_plain_name(const char *text)
{
    return text[strspn(text, ".")] != '\0' && !strchr(text, '/') && !has_control_character(text) &&
           strlen(text) <= MAX_NAME_BYTES;
}

static int bind_path_text(struct binder *binder, const struct key *key, const struct node *node,
                          void *field)
{
    if (has_control_character(node->text) || strlen(node->text) > MAX_PATH_BYTES)
        return reject(binder, node, "%s must have no control character, and at most %d bytes",
                      key->name, MAX_PATH_BYTES);
    return bind_text(binder, key, node, field);
}

/* Two spellings of one folder come out the same, so that launches can be compared by `dir`. */
static int bind_path(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    char *copy;
    if (bind_path_text(binder, key, node, &copy) < 0)
        return -1;
    *(char **)field = NULL;
    if (!copy)
        return 0;
    struct buffer path = {0};
    bool inside = *copy != '/';
    for (char *part; inside && (part = strsep(&copy, "/"));) {
        if (!*part || strcmp(part, ".") == 0)
            continue;
        inside = is_plain_name(part);
        buffer_printf(&path, "%s%s", path.size ? "/" : "", part);
    }
    inside = inside && path.size > 0;
    *(char **)field = binder_keep(binder, buffer_take(&path));
    if (!inside)
        return reject(binder, node,
                      "%s is '%s', but must stay inside the run's own folder: give a relative "
                      "path such as 'run', without '..' or a name over %d bytes",
                      key->name, node->text, MAX_NAME_BYTES);
    return 0;
}

static int bind_template(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    if (node->kind == NODE_TEXT && template_check(node->text, binder->error) < 0)
        return reject(binder, node, "%s: %s", key->name, binder->error->text);
    return bind_path_text(binder, key, node, field);
}

int choose_role(struct binder *binder, const char *name, struct place place)
{
    const struct cluster *cluster = &binder->launch->job.cluster;
    int role = role_find(cluster, name);
    if (role >= 0)
        return role;
    AUTO(strings_free) strings names = {0};
    for (int each = 0; each < cluster_roles(cluster); each++)
        VEC_PUSH(&names, xstrdup(role_name(cluster, each).text));
    if (!cluster->named_chief)
        VEC_PUSH(&names, xstrdup("chief"));
    choose_word(name, place, "role", &names, binder->error);
    return -1;
}

static int bind_role(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    if (strcasecmp(node->text, "all") == 0) {
        *(int *)field = ALL_ROLES;
        return 0;
    }
    *(int *)field = choose_role(binder, node->text, node->place);
    return *(int *)field < 0 ? -1 : 0;
}

static int bind_group(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    return bind_section(binder, key->section, node, field);
}

static int bind_list(struct binder *binder, const struct key *key, const struct node *node,
                     void *field)
{
    if (node->kind != NODE_LIST && node->kind != NODE_NULL)
        return reject_type(binder, key, node);
    size_t count = node->children.count, size = key->section->size;
    if (count == 0)
        return 0;
    VEC(char) items = {xcalloc(count, size), count, count};
    memcpy(field, &items, sizeof items);
    for (size_t i = 0; i < count; i++)
        if (bind_section(binder, key->section, node->children.items[i], items.items + i * size) < 0)
            return -1;
    return 0;
}

static void list_presets(const struct key *key, strings *words)
{
    (void)key;
    for (size_t i = 0; i < preset_count(); i++)
        VEC_PUSH(words, xstrdup(preset_name(i)));
}

const struct key_type key_protocol = {"a mapping, or a preset's name", bind_group, "{}", true,
                                      list_presets};
const struct key_type key_flag = {"true or false", bind_flag, "{'type': 'boolean'}"};
const struct key_type key_tristate = {"true, false or null", bind_tristate, "{'type': 'boolean'}",
                                      true};
const struct key_type key_integer = {"a whole number", bind_integer, "{'type': 'integer'}"};
const struct key_type key_real = {"a number", bind_real, "{'type': 'number'}"};
const struct key_type key_size = {"a size", bind_size, "{'type': ['string', 'integer']}"};
const struct key_type key_duration = {"a time", bind_duration, "{'type': ['string', 'number']}"};
const struct key_type key_choice = {"one word", bind_choice, "{}"};
const struct key_type key_set = {"a list of words", bind_set, "{'type': ['array', 'string']}",
                                 true};
const struct key_type key_text = {"text", bind_text, "{'type': ['string', 'number']}"};
const struct key_type key_path = {"a relative path", bind_path, "{'type': 'string'}"};
const struct key_type key_template = {"a path template", bind_template, "{'type': 'string'}"};
const struct key_type key_texts = {"a list of texts", bind_texts, "{'type': ['array', 'string']}",
                                   true};
const struct key_type key_roles = {"a role or all", bind_role, "{'type': 'string'}"};
const struct key_type key_group = {"a mapping", bind_group, "{'type': 'object'}", true};
const struct key_type key_list = {"a list", bind_list, "{'type': 'array'}", true};
const struct key_type key_include = {0};
