/* Reads a pickle by following its opcodes. Nothing is imported, called or built: a function's name
 * is only ever compared with a few known ones. */
#pragma once
#include "sim/formats/tree.h"

/* The class of the object that stands for a persistent id, which is its `arguments`. */
#define PERSISTENT_ID "persistent_id"

/* Reads one pickle, and moves `bytes` past it. The caller frees the tree even after a failure.
 * OrderedDict is a map, torch.Size is a list, and a numpy scalar is a number. */
int pickle_read_tree(struct span *bytes, struct value_tree *tree);

/* What a call gives: a plain value for Python's own types, and else an object. */
struct value_node *python_call(struct value_tree *tree, struct value_node *function,
                               struct value_node *arguments);
/* From two's complement, with the lowest byte first. */
void python_set_long(struct value_tree *tree, struct value_node *node);
/* Undoes the escapes of protocol 0: those of repr(), or else only \u and \U in Latin-1. */
void python_unescape(const char *text, size_t size, bool is_repr, struct buffer *out);
