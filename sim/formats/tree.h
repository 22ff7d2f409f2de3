/* The values that a JSON text or a pickle holds, and their conversion to parts. */
#pragma once
#include "sim/formats/part.h"

enum value_kind {
    VALUE_NULL,
    VALUE_BOOLEAN, /* `integer` */
    VALUE_INTEGER, /* `integer`; one of over 64 bits has its digits in `text` instead */
    VALUE_FLOAT,   /* `real` */
    VALUE_TEXT,    /* `text` and `size` */
    VALUE_BYTES,   /* the same; if `text` is NULL, they lie in the file at offset `integer` */
    VALUE_LIST,    /* or a tuple: `items` */
    VALUE_SET,     /* `items` */
    VALUE_MAP,     /* in `items`, keys and values alternate */
    VALUE_GLOBAL,  /* `text` names a class or function, as in "torch.float32" */
    VALUE_OBJECT,  /* what calling `text` with `arguments` would give; it may have a `state` */
    VALUE_TENSOR,  /* the tree's tensor number `integer` */
};

struct value_node;
typedef VEC(struct value_node *) value_nodes;

/* Nodes may be shared, and may hold themselves. */
struct value_node {
    enum value_kind kind;
    bool keyed;    /* an object's `items` are as a map's, and not as a list's */
    short open_at; /* its depth while it is being walked, and else 0 */
    union {
        int64_t integer;
        double real;
    };
    char *text; /* followed by a NUL */
    size_t size;
    value_nodes items;
    struct value_node *arguments, *state;
};

/* All zeros is an empty one. It owns its nodes. */
struct value_tree {
    struct value_node *root;
    value_nodes nodes;
    part_list tensors;   /* without names, and with one piece at most */
    size_t context_size; /* of the context of each piece that has one */
    uint64_t text_bytes;
};

struct value_node *tree_add(struct value_tree *tree, enum value_kind kind);
/* Gives the node room for a text of `size` bytes, and copies `text` there unless that is NULL. */
void tree_set_text(struct value_tree *tree, struct value_node *node, const char *text, size_t size);
/* From decimal digits, which may follow a minus sign. */
struct value_node *tree_add_integer(struct value_tree *tree, const char *digits, size_t size);
void tree_set_integer(struct value_tree *tree, struct value_node *node, const char *digits,
                      size_t size);
/* Makes the node stand for the last of the tree's tensors. */
void tree_set_tensor(const struct value_tree *tree, struct value_node *node);
/* Some of a string of bytes, which must have that many. What it holds is followed by a spare byte.
 */
struct part_piece tree_piece_of(struct value_tree *tree, const struct value_node *bytes,
                                uint64_t skipped, uint64_t size);
/* Fails, as READ_UNCHECKED, if with `more` bytes of text it would take too much memory. */
int tree_check_room(const struct value_tree *tree, uint64_t more, struct error *error);
void value_tree_free(struct value_tree *tree);

/* These take NULL, and give NULL or false for a node of another kind, so that they can be chained.
 */
struct value_node *value_item(const struct value_node *list, size_t index);
/* Of a map, or of an object whose state is one. */
struct value_node *value_field(const struct value_node *node, const char *key);
/* Of a text, or the name of a global or of an object's class. */
const char *value_text(const struct value_node *node);
bool value_is(const struct value_node *node, enum value_kind kind, const char *text);
bool value_integer(const struct value_node *node, int64_t *integer);
/* Appends a list of at most MAX_DIMENSIONS integers, none negative. */
bool value_dimensions(const struct value_node *list, dimensions *out);

/* Adds the tree's values, named by `name` and the keys that lead to them, joined by "/". `bytes`
 * and `path` are what it was read from. If that would take time or memory out of proportion, it
 * adds none and gives READ_UNCHECKED. */
int tree_list_parts(const struct value_tree *tree, const char *name, const char *path,
                    struct span bytes, part_list *parts);

/* All of `bytes`. The caller frees the tree even after a failure. */
int json_read_tree(struct span bytes, struct value_tree *tree);
/* Appends a code point as UTF-8. */
void utf8_add(struct buffer *text, uint32_t code);
