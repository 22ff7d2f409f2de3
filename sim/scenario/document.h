/* A YAML document as a tree in which every node knows where it was written. */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/base/vec.h"

enum {
    MAX_DOCUMENT_BYTES = 1 << 20,
    MAX_NESTING = 32,
    MAX_MAP_KEYS = 4096,
    MAX_ANCHORS = 1024,
    /* These two count what aliases expand to. */
    MAX_NODES = 100000,
    MAX_EXPANDED_BYTES = 8 << 20,
};

struct place {
    const char *file; /* lasts as long as the process; NULL for a node that code made */
    int line, column; /* from 1; 0 for a value from the command line */
};

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

/* A node owns its children. Numbers and flags are text until a key gives them a type. */
struct node {
    enum node_kind kind;
    struct place place;
    char *text; /* of a null: as it was spelt, so "" for a key with nothing after it */
    char *key;  /* in a map */
    struct place key_place;
    VEC(struct node *) children;
};

/* Aliases and merge keys are expanded. NULL on an error, which reads "name:line:column: cause". */
struct node *document_parse(const char *text, size_t size, const char *name, struct error *error);
struct node *document_read(const char *path, struct error *error);
/*
 * The JSON value that starts at `offset`, which is also the place of all its nodes. Other text may
 * follow it unless it must be `alone`.
 */
struct node *document_parse_json(const char *text, size_t offset, bool alone, const char *name,
                                 struct error *error);
/* A value from the command line. `name` is the place of all its nodes. */
struct node *document_parse_value(const char *text, const char *name, struct error *error);

/* Short YAML that reads back as the same tree. The caller frees both. */
NEVER_NULL char *document_format(const struct node *root);
NEVER_NULL char *node_format_line(const struct node *node);

NEVER_NULL struct node *node_new(enum node_kind kind);
NEVER_NULL struct node *node_text(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL struct node *node_copy(const struct node *node);
void node_free(struct node *node);

/* Before a local variable that owns a node, or holds NULL. */
#define AUTO_NODE AUTO(free_node_at)
static inline void free_node_at(struct node **variable)
{
    node_free(*variable);
}

/* Neither missing nor null. */
static inline bool node_given(const struct node *node)
{
    return node && node->kind != NODE_NULL;
}

static inline bool node_is(const struct node *node, enum node_kind kind)
{
    return node && node->kind == kind;
}

static inline bool from_command_line(const struct node *node)
{
    return node->place.file && node->place.line == 0;
}

/* NULL unless `map` is a map with that key, in any letter case if it has no exact match. */
struct node *node_get(const struct node *map, const char *key);
struct node *node_get_exact(const struct node *map, const char *key);
/* The node at a path such as "launches.1.start", or NULL; see node_set. */
struct node *node_find(const struct node *root, const char *path);
/* The same, but in place of NULL the deepest node on the way: the place for an error. */
NEVER_NULL const struct node *node_near(const struct node *root, const char *path);

/* These take `child` over. node_put replaces what node_get finds, keeping its position. */
void node_put(struct node *map, const char *key, struct node *child);
void node_append(struct node *parent, struct node *child);
void node_insert(struct node *parent, size_t index, struct node *child);
/* Gives `node` the contents and place of `value`, which is consumed. Its key stays. */
void node_replace(struct node *node, struct node *value);

/* Turns `node` into a map whose one entry, `key`, has its old contents. */
void node_wrap(struct node *node, const char *key);
size_t node_index(const struct node *parent, const struct node *child);
/* Hands the child to the caller. NULL gives NULL. */
struct node *node_detach(struct node *parent, struct node *child);
struct node *node_take(struct node *map, const char *key);
void node_remove(struct node *map, const char *key);

/* Top-level keys that start with "x-" only hold anchors. */
void document_drop_extensions(struct node *document);

/* Maps merge key by key, and a key with nothing after it leaves a map alone. All else replaces. */
void node_merge(struct node *into, const struct node *over);

/*
 * Puts `value` at a path, making the maps on the way, and takes it over even on failure.
 * Components are joined by "."; one in brackets may hold dots, as in change[save.prune].to.
 * A list takes an index: from 0, one past the end to append, or negative from the end.
 */
int node_set(struct node *root, const char *path, struct node *value, struct error *error);

/* "file:line:column"; the caller frees it. */
NEVER_NULL char *place_format(struct place place);
void error_at(struct error *error, struct place place, const char *format, ...) PRINTF_LIKE(3, 4);
#define fail_at(error, place, ...) (error_at(error, place, __VA_ARGS__), -1)
#define fail_null_at(error, place, ...) (error_at(error, place, __VA_ARGS__), NULL)
