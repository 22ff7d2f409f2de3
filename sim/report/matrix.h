/* The cells of one matrix, as a table and as JSON. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "sim/scenario/scenario.h"

struct cell_result {
    const struct scenario *scenario;
    bool pass;
    const char *word; /* what the table shows, such as "ok" */
};

/* The last axes run across and the others down. A cell without a result shows as "-". */
void matrix_print(FILE *out, const struct cell_result *results, size_t count);

/* An object from axis to label. */
json_t *cell_json(const struct scenario *scenario);
