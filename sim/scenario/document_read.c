/* From libyaml's events to a tree, within limits that keep a hostile file cheap to refuse. */
#include <jansson.h>
#include <strings.h>
#include <yaml.h>

#include "sim/base/fs.h"
#include "sim/scenario/document.h"

struct yaml_reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *text, *file;
    size_t size; /* of the text, which need not end in a NUL */
    bool from_command_line;
    struct node *anchors; /* a map, in order of definition */
    size_t nodes, bytes;
    struct error *error;
};

/* Nodes move between documents, so no document can own the name of their file. */
static const char *intern(const char *name)
{
    static strings names;
    size_t index = strings_intern(&names, name);
    return names.items[index];
}

static struct place place_of(const struct yaml_reader *reader, yaml_mark_t mark)
{
    if (reader->from_command_line)
        return (struct place){reader->file};
    return (struct place){reader->file, (int)mark.line + 1, (int)mark.column + 1};
}

static struct place here(const struct yaml_reader *reader)
{
    return place_of(reader, reader->event.start_mark);
}

static yaml_mark_t mark_at_offset(const char *text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < offset; i++) {
        mark.line += text[i] == '\n';
        mark.column = text[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

/* What libyaml trips over is often the line after the one that is wrong, so both are searched. */
static bool is_near(const struct yaml_reader *reader, const char *part)
{
    size_t wanted = reader->parser.problem_mark.line, length = strlen(part);
    for (size_t at = 0, line = 0; at + length <= reader->size && line <= wanted; at++) {
        if (line + 1 >= wanted && memcmp(reader->text + at, part, length) == 0)
            return true;
        line += reader->text[at] == '\n';
    }
    return false;
}

static const char *hint_for(const struct yaml_reader *reader)
{
    const char *problem = reader->parser.problem;
    if (is_near(reader, "```"))
        return "; remove the Markdown fence";
    if (is_near(reader, "\u00a0"))
        return "; this line or the one before holds a no-break space, so retype its spaces";
    if (is_near(reader, "// "))
        return "; a comment starts with #, not //";
    if (strstr(problem, "cannot start any token") || strstr(problem, "tab character"))
        return "; indent with spaces, not tabs, and quote text that starts with @, % or `";
    if (strstr(problem, "did not find expected") || strstr(problem, "are not allowed"))
        return "; check indentation and brackets, and quote text that holds {, [ or ': '";
    return "";
}

static int syntax_error(const struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (!parser->problem)
        die("out of memory");
    if (parser->error == YAML_READER_ERROR)
        return fail_at(reader->error,
                       place_of(reader, mark_at_offset(reader->text, parser->problem_offset)),
                       "%s; a scenario is text, saved as UTF-8", parser->problem);
    struct place place = place_of(reader, parser->problem_mark);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line && place.line)
        return fail_at(reader->error, place, "%s, %s that starts on line %zu%s", parser->problem,
                       parser->context, parser->context_mark.line + 1, hint_for(reader));
    return fail_at(reader->error, place, "%s%s", parser->problem, hint_for(reader));
}

static int advance(struct yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : syntax_error(reader);
}

/* Counts a tree against the limits, as if it stood at that depth. */
static int charge(struct yaml_reader *reader, const struct node *node, int depth)
{
    reader->bytes += strlen(node->text) + (node->key ? strlen(node->key) : 0);
    if (depth > MAX_NESTING)
        return fail_at(reader->error, here(reader), "nesting is deeper than the limit of %d levels",
                       MAX_NESTING);
    if (++reader->nodes > MAX_NODES || reader->bytes > MAX_EXPANDED_BYTES)
        return fail_at(reader->error, here(reader),
                       "with its aliases expanded, the document passes the limit of %d values or "
                       "%d MiB",
                       MAX_NODES, MAX_EXPANDED_BYTES >> 20);
    VEC_EACH (child, &node->children)
        if (charge(reader, *child, depth + 1) < 0)
            return -1;
    return 0;
}

static int read_node(struct yaml_reader *reader, struct node *node, int depth);

static int read_alias(struct yaml_reader *reader, struct node *node, int depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct node *anchored = node_get_exact(reader->anchors, name);
    if (!anchored)
        return fail_at(reader->error, here(reader), "no anchor &%s ends before this alias", name);
    if (charge(reader, anchored, depth) < 0)
        return -1;
    node_replace(node, node_copy(anchored));
    return 0;
}

static int read_scalar(struct yaml_reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return fail_at(reader->error, node->place, "text may not hold a NUL character");
    bool null = reader->event.data.scalar.plain_implicit &&
                (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    node->kind = null ? NODE_NULL : NODE_TEXT;
    free(node->text);
    node->text = xstrdup(text);
    reader->bytes += strlen(text);
    return 0;
}

static int read_items(struct yaml_reader *reader, struct node *list, int depth)
{
    list->kind = NODE_LIST;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        struct node *item = node_new(NODE_NULL);
        node_append(list, item);
        if (read_node(reader, item, depth + 1) < 0)
            break;
    }
    return -1;
}

static int add_entry(struct yaml_reader *reader, struct node *map, struct node *entry)
{
    node_append(map, entry);
    if (map->children.count > MAX_MAP_KEYS)
        return fail_at(reader->error, entry->key_place,
                       "a mapping has more than the limit of %d keys", MAX_MAP_KEYS);
    return 0;
}

static int read_entry(struct yaml_reader *reader, struct node *map, int depth)
{
    struct node *entry = node_new(NODE_NULL);
    int status = read_node(reader, entry, depth + 1);
    entry->key = xstrdup(entry->text);
    entry->key_place = entry->place;
    const struct node *earlier = node_get_exact(map, entry->key);
    if (status < 0 || entry->kind == NODE_LIST || entry->kind == NODE_MAP) {
        if (status == 0)
            error_at(reader->error, entry->place, "a key must be text");
        node_free(entry);
        return -1;
    }
    if (add_entry(reader, map, entry) < 0)
        return -1;
    if (earlier)
        return fail_at(reader->error, entry->place, "the key '%s' is repeated; first on line %d",
                       entry->key, earlier->key_place.line ? earlier->key_place.line : 1);
    return advance(reader) < 0 ? -1 : read_node(reader, entry, depth + 1);
}

/* YAML's "<<": the map's own keys win, then those of the earlier source. */
static int inherit(struct yaml_reader *reader, struct node *map, const struct node *source,
                   bool nested)
{
    if (source->kind != NODE_MAP && (nested || source->kind != NODE_LIST))
        return fail_at(reader->error, source->place, "'<<' takes a mapping or a list of them");
    VEC_EACH (child, &source->children) {
        if (source->kind == NODE_LIST) {
            if (inherit(reader, map, *child, true) < 0)
                return -1;
        } else if (!node_get_exact(map, (*child)->key) &&
                   add_entry(reader, map, node_copy(*child)) < 0) {
            return -1;
        }
    }
    return 0;
}

static int read_entries(struct yaml_reader *reader, struct node *map, int depth)
{
    map->kind = NODE_MAP;
    for (;;) {
        if (advance(reader) < 0)
            return -1;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            break;
        if (read_entry(reader, map, depth) < 0)
            return -1;
    }
    AUTO_NODE struct node *sources = node_detach(map, node_get_exact(map, "<<"));
    return sources ? inherit(reader, map, sources, false) : 0;
}

static int remember(struct yaml_reader *reader, const char *anchor, const struct node *node)
{
    if (reader->anchors->children.count == MAX_ANCHORS)
        return fail_at(reader->error, node->place, "there are more than the limit of %d anchors",
                       MAX_ANCHORS);
    if (charge(reader, node, 0) < 0)
        return -1;
    struct node *copy = node_copy(node);
    free(copy->key);
    copy->key = xstrdup(anchor);
    node_insert(reader->anchors, 0, copy); /* a later anchor hides an earlier one of its name */
    return 0;
}

/* Fills `node` from the current event and those that belong to it. */
static int read_node(struct yaml_reader *reader, struct node *node, int depth)
{
    const yaml_event_t *event = &reader->event;
    node->place = here(reader);
    node->text[0] = '\0';
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, node, depth);
    if (charge(reader, node, depth) < 0)
        return -1;

    /* Scalars, lists and maps start alike in libyaml's union. */
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag && strncmp(tag, "tag:yaml.org,2002:", 18) != 0)
        return fail_at(reader->error, node->place,
                       "the tag %s means nothing here; quote text that starts with !", tag);
    AUTO_FREE char *anchor =
        event->data.scalar.anchor ? xstrdup((char *)event->data.scalar.anchor) : NULL;
    int status = event->type == YAML_SCALAR_EVENT           ? read_scalar(reader, node)
                 : event->type == YAML_SEQUENCE_START_EVENT ? read_items(reader, node, depth)
                                                            : read_entries(reader, node, depth);
    if (status == 0 && anchor)
        status = remember(reader, anchor, node);
    return status;
}

static int read_stream(struct yaml_reader *reader, struct node *root)
{
    root->place = here(reader);
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(reader) < 0)
            break;
        if (reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.plain_implicit &&
            reader->event.data.scalar.length == 0)
            continue; /* a stray "---" */
        if (root->kind != NODE_NULL)
            return fail_at(reader->error, here(reader),
                           "a second YAML document starts here; a file holds one");
        if (read_node(reader, root, 0) < 0)
            break;
    }
    return -1;
}

static struct node *parse(struct yaml_reader reader, size_t size)
{
    if (size > MAX_DOCUMENT_BYTES)
        return fail_null(reader.error, "%s is larger than the limit of %d bytes", reader.file,
                         MAX_DOCUMENT_BYTES);
    if (!yaml_parser_initialize(&reader.parser))
        die("out of memory");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.text, size);
    reader.size = size;
    reader.anchors = node_new(NODE_MAP);
    struct node *root = node_new(NODE_NULL);
    if (read_stream(&reader, root) < 0) {
        node_free(root);
        root = NULL;
    }
    node_free(reader.anchors);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

struct node *document_parse(const char *text, size_t size, const char *name, struct error *error)
{
    return parse((struct yaml_reader){.text = text, .file = intern(name), .error = error}, size);
}

static struct node *from_json(json_t *json, struct place place)
{
    struct node *node = json_is_object(json)   ? node_new(NODE_MAP)
                        : json_is_array(json)  ? node_new(NODE_LIST)
                        : json_is_string(json) ? node_text("%s", json_string_value(json))
                        : json_is_number(json) ? node_text("%.17g", json_number_value(json))
                        : json_is_null(json)   ? node_new(NODE_NULL)
                                               : node_text(json_is_true(json) ? "true" : "false");
    node->place = node->key_place = place;
    for (size_t i = 0; i < json_array_size(json); i++)
        node_append(node, from_json(json_array_get(json, i), place));
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        struct node *child = from_json(value, place);
        child->key = xstrdup(key);
        node_append(node, child);
    }
    return node;
}

struct node *document_parse_json(const char *text, size_t offset, bool alone, const char *name,
                                 struct error *error)
{
    const struct yaml_reader reader = {.file = intern(name)};
    json_error_t problem;
    json_auto_t *json = json_loads(
        text + offset, JSON_DECODE_INT_AS_REAL | (alone ? 0 : JSON_DISABLE_EOF_CHECK), &problem);
    if (!json) {
        size_t at = offset + (problem.position > 0 ? problem.position - 1 : 0);
        return fail_null_at(error, place_of(&reader, mark_at_offset(text, at)), "not JSON: %s",
                            problem.text);
    }
    return from_json(json, place_of(&reader, mark_at_offset(text, offset)));
}

struct node *document_parse_value(const char *text, const char *name, struct error *error)
{
    struct yaml_reader reader = {
        .text = text, .file = intern(name), .from_command_line = true, .error = error};
    return parse(reader, strlen(text));
}

struct node *document_read(const char *path, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (fs_read(path, MAX_DOCUMENT_BYTES, &text, error) < 0)
        return NULL;
    return document_parse(buffer_text(&text), text.size, path, error);
}
