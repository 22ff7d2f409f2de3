#include "sim/scenario/document.h"

#include <strings.h>

struct node *node_new(enum node_kind kind)
{
    struct node *node = xcalloc(1, sizeof *node);
    node->kind = kind;
    node->text = xstrdup(kind == NODE_NULL ? "null" : "");
    return node;
}

struct node *node_text(const char *format, ...)
{
    struct node *node = xcalloc(1, sizeof *node);
    node->kind = NODE_TEXT;
    node->text = FORMAT_NEW(format);
    return node;
}

struct node *node_copy(const struct node *node)
{
    struct node *copy = xcalloc(1, sizeof *copy);
    *copy = (struct node){node->kind, node->place, xstrdup(node->text),
                          node->key ? xstrdup(node->key) : NULL, node->key_place};
    VEC_EACH (child, &node->children)
        node_append(copy, node_copy(*child));
    return copy;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    VEC_EACH (child, &node->children)
        node_free(*child);
    VEC_FREE(&node->children);
    free(node->text);
    free(node->key);
    free(node);
}

/* In either letter case. It spares most of the calls that a scenario's lookups would make. */
static bool could_be_equal(const char *a, const char *b)
{
    return (*a | ('a' - 'A')) == (*b | ('a' - 'A'));
}

static struct node *find_key(const struct node *map, const char *key,
                             int (*compare)(const char *, const char *))
{
    if (node_is(map, NODE_MAP))
        VEC_EACH (child, &map->children)
            if (could_be_equal((*child)->key, key) && compare((*child)->key, key) == 0)
                return *child;
    return NULL;
}

struct node *node_get_exact(const struct node *map, const char *key)
{
    return find_key(map, key, strcmp);
}

struct node *node_get(const struct node *map, const char *key)
{
    struct node *exact = node_get_exact(map, key);
    return exact ? exact : find_key(map, key, strcasecmp);
}

void node_append(struct node *parent, struct node *child)
{
    VEC_PUSH(&parent->children, child);
}

void node_insert(struct node *parent, size_t index, struct node *child)
{
    node_append(parent, child);
    struct node **at = parent->children.items + index;
    memmove(at + 1, at, (parent->children.count - 1 - index) * sizeof *at);
    *at = child;
}

void node_replace(struct node *node, struct node *value)
{
    struct node old = *node;
    char *unwanted_key = value->key;
    *node = *value;
    node->key = old.key;
    node->key_place = old.key_place;
    *value = old;
    value->key = unwanted_key;
    node_free(value);
}

void node_put(struct node *map, const char *key, struct node *child)
{
    struct node *old = node_get(map, key);
    if (old) {
        node_replace(old, child);
        return;
    }
    char *own_key = xstrdup(key);
    free(child->key);
    child->key = own_key;
    if (!child->key_place.file)
        child->key_place = child->place;
    node_append(map, child);
}

void node_wrap(struct node *node, const char *key)
{
    struct node *map = node_new(NODE_MAP);
    map->place = node->place;
    node_put(map, key, node_copy(node));
    node_replace(node, map);
}

size_t node_index(const struct node *parent, const struct node *child)
{
    size_t index = 0;
    while (index < parent->children.count && parent->children.items[index] != child)
        index++;
    return index;
}

struct node *node_detach(struct node *parent, struct node *child)
{
    if (child)
        VEC_REMOVE(&parent->children, node_index(parent, child));
    return child;
}

struct node *node_take(struct node *map, const char *key)
{
    return node_detach(map, node_get(map, key));
}

void node_remove(struct node *map, const char *key)
{
    node_free(node_take(map, key));
}

void document_drop_extensions(struct node *document)
{
    for (size_t i = document->children.count; i-- > 0;)
        if (strncmp(document->children.items[i]->key, "x-", 2) == 0)
            node_free(node_detach(document, document->children.items[i]));
}

void node_merge(struct node *into, const struct node *over)
{
    if (into->kind == NODE_MAP && over->kind == NODE_NULL && !*over->text)
        return;
    if (into->kind != NODE_MAP || over->kind != NODE_MAP) {
        node_replace(into, node_copy(over));
        return;
    }
    into->place = over->place;
    VEC_EACH (child, &over->children) {
        /* Two spellings of one key both stay, so that the binder can refuse them. */
        bool respelt = find_key(over, (*child)->key, strcasecmp) != *child;
        struct node *old = respelt ? NULL : node_get(into, (*child)->key);
        if (old)
            node_merge(old, *child);
        else
            node_append(into, node_copy(*child));
    }
}

/* False if a component is empty or a bracket is left open. */
static bool split_path(const char *path, strings *parts)
{
    do {
        bool bracket = *path == '[';
        size_t length = strcspn(path += bracket, bracket ? "]" : ".[");
        if (length == 0 || (bracket && path[length] != ']'))
            return false;
        VEC_PUSH(parts, xstrndup(path, length));
        path += length + bracket;
        if (*path == '.' && !*++path)
            return false;
    } while (*path);
    return true;
}

static bool parse_index(const char *part, const struct node *list, long *index)
{
    char *end;
    *index = strtol(part, &end, 10);
    if (*index < 0)
        *index += (long)list->children.count;
    return end != part && !*end;
}

static struct node *child_named(const struct node *node, const char *part)
{
    long index;
    if (node->kind != NODE_LIST)
        return node_get(node, part);
    if (!parse_index(part, node, &index) || index < 0 || (size_t)index >= node->children.count)
        return NULL;
    return node->children.items[index];
}

static const struct node *descend(const struct node *node, const char *path, bool *arrived)
{
    AUTO(strings_free) strings parts = {0};
    *arrived = split_path(path, &parts);
    for (size_t i = 0; *arrived && i < parts.count; i++) {
        const struct node *child = child_named(node, parts.items[i]);
        *arrived = child != NULL;
        node = child ? child : node;
    }
    return node;
}

struct node *node_find(const struct node *root, const char *path)
{
    bool arrived = false;
    const struct node *node = root ? descend(root, path, &arrived) : NULL;
    return arrived ? (struct node *)node : NULL;
}

const struct node *node_near(const struct node *root, const char *path)
{
    bool arrived;
    return descend(root, path, &arrived);
}

static struct node *make_child(struct node *node, const char *name, const char *part,
                               struct place place, struct error *error)
{
    long index;
    bool is_index = parse_index(part, node, &index);
    if (node->kind == NODE_NULL)
        node->kind = is_index ? NODE_LIST : NODE_MAP;
    struct node *child = child_named(node, part);
    if (child)
        return child;
    if (node->kind == NODE_TEXT)
        return fail_null_at(error, place, "%s is '%s', which has no '%s'", name, node->text, part);
    if (node->kind == NODE_LIST && (!is_index || (size_t)index != node->children.count)) {
        return fail_null_at(error, place,
                            "%s is a list of %zu, counted from 0, and has no item '%s'", name,
                            node->children.count, part);
    }
    child = node_new(NODE_NULL);
    child->place = child->key_place = place;
    child->key = node->kind == NODE_MAP ? xstrdup(part) : NULL;
    node_append(node, child);
    return child;
}

int node_set(struct node *root, const char *path, struct node *value, struct error *error)
{
    AUTO(strings_free) strings parts = {0};
    struct node *node = root;
    if (!split_path(path, &parts) || parts.count > MAX_NESTING) {
        error_at(error, value->place, "'%s' is not a path such as train.steps or launches.0.start",
                 path);
        node = NULL;
    }
    for (size_t i = 0; node && i < parts.count; i++)
        node = make_child(node, i ? parts.items[i - 1] : "the document", parts.items[i],
                          value->place, error);
    if (node)
        node_replace(node, value);
    else
        node_free(value);
    return node ? 0 : -1;
}

char *place_format(struct place place)
{
    if (place.line == 0)
        return xstrdup(place.file ? place.file : "(generated)");
    return xasprintf("%s:%d:%d", place.file, place.line, place.column);
}

void error_at(struct error *error, struct place place, const char *format, ...)
{
    struct error cause;
    FORMAT_INTO(cause.text, format);
    AUTO_FREE char *where = place_format(place);
    error_format(error, "%s: %s", where, cause.text);
}
