/* The cells of one matrix, as a table and as JSON. */
#pragma once
#include <jansson.h>

#include "sim/scenario/scenario.h"

struct cell_result {
    const struct scenario *scenario;
    bool pass;
    enum outcome outcome;
    unsigned violated;
    strings caveats; /* warnings, and what was not judged */
};

typedef VEC(struct cell_result) cell_results;

void cell_results_free(cell_results *cells);

/* Whether `next` is a further cell of the matrix that the results so far belong to. */
bool matrix_continues(const cell_results *cells, const struct scenario *next);

/* Whether the cell fails in a way that none so far did. One report of each way is enough. */
bool matrix_failure_is_new(const cell_results *cells, struct cell_result cell);

/* A verdict, then a table: the last axes run across, and a cell without a result shows as "-".
 * Each caveat follows once, with the cells that have it. */
void matrix_print(FILE *out, const cell_results *cells);

/* An object from axis to label. */
json_t *cell_json(const struct scenario *scenario);
