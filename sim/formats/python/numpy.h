/* numpy's arrays, in its own files and in pickles. */
#pragma once
#include "sim/formats/tree.h"

/* Turns an object that stands for an array into a tensor, and one for a scalar into a number. Those
 * whose elements are not numbers stay objects, and so compare by their state. */
void numpy_resolve(struct value_tree *tree, struct value_node *node);

/* From a code such as "f4". NULL if it is not of numbers. */
const char *numpy_dtype(const char *code);
/* Gives the piece the strides of Fortran's order. */
void numpy_set_column_major(const dimensions *shape, struct part_piece *piece);
