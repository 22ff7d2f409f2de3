/* `matrix`, `cells` and `only`: one document that stands for a cross product of scenarios. */
#pragma once
#include "sim/scenario/document.h"

enum { MAX_CELLS = 4096, MAX_AXES = 16, MAX_MATRIX_LAUNCHES = 4 * MAX_CELLS };

/*
 * `cell` is a document without a matrix. `coordinates` maps each axis to the cell's label, and is
 * empty if there was no matrix. Both last only for the call.
 */
typedef int cell_visitor(const struct node *cell, const struct node *coordinates, void *context,
                         struct error *error);

/* Visits each cell, with the last axis changing fastest, and stops at the first error. */
int matrix_expand(const struct node *document, cell_visitor *visit, void *context,
                  struct error *error);

/* "a=1 b=x"; the caller frees it. */
NEVER_NULL char *cell_name(const struct node *coordinates);
