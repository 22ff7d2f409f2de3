/*
 * A figure is a script from plots/, the variables that it reads, and a table of data. It is written
 * as <name>.tsv and a self-contained <name>.gp, from which gnuplot makes <name>.svg and <name>.png.
 */
#pragma once
#include <jansson.h>

#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"
#include "sim/base/status.h"

struct figure {
    char *name;
    const char *script;
    const char *prelude; /* a script that goes before it, or NULL */
    struct buffer variables, data;
};

typedef VEC(struct figure) figures;
typedef VEC(double) numbers;

/* `columns` has tabs between the names. The figure's address holds until the next is added. */
NEVER_NULL struct figure *figure_add(figures *list, const char *name, const char *script,
                                     const char *columns);
void figures_free(figures *list);

/* Text may hold any bytes: it is drawn as it is, and gnuplot never reads it as a command. */
void figure_set_text(struct figure *figure, const char *variable, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* An array; <variable>_count has its length, since gnuplot has no empty arrays. */
void figure_set_texts(struct figure *figure, const char *variable, const strings *texts);
void figure_set_number(struct figure *figure, const char *variable, double value);
void figure_set_numbers(struct figure *figure, const char *variable, const numbers *values);

/* Numbers with tabs between them, then `label`, if not NULL, for whoever reads the table. */
void figure_add_row(struct figure *figure, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);

/*
 * Draws into `folder`, making it if need be; NULL picks a new one here. Replaces no file. Appends
 * the path of each figure, without an extension, to `drawn`.
 */
int figures_draw(const figures *list, const char *folder, strings *drawn, struct error *error);

/* What figures_draw wrote, for a report. */
json_t *drawn_to_json(const strings *drawn);
void drawn_print(const strings *drawn);
