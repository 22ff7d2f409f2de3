#include "sim/report/matrix.h"

#include <sys/param.h>

#include "sim/base/encode.h"
#include "sim/base/terminal.h"

enum { MAX_TABLE_WIDTH = 100, GAP = 2 };

struct dimension {
    const char *name;
    strings labels; /* not owned */
    int width;      /* of its longest label */
};

struct table {
    FILE *out;
    const struct cell_result *results;
    size_t count;
    struct dimension *axes;
    size_t axis_count, down; /* the first `down` axes label the rows */
    size_t columns;
    int column_width;
};

static int text_width(const char *text)
{
    int characters = 0;
    for (; *text; text++)
        characters += (*text & 0xc0) != 0x80;
    return characters;
}

static const char *word_for(const struct cell_result *cell)
{
    static const char *const passing[] = {[OUTCOME_COMPLETED] = "ok",
                                          [OUTCOME_KILLED] = "ok:killed",
                                          [OUTCOME_HANG] = "ok:hang",
                                          [OUTCOME_FAILED] = "ok:failed"};
    return cell->pass ? passing[cell->outcome] : cell->outcome == OUTCOME_HANG ? "HANG" : "FAIL";
}

static const char *label_at(const struct table *table, size_t result, size_t axis)
{
    return table->results[result].scenario->coordinates.items[axis].label;
}

static void collect_labels(struct table *table, size_t index)
{
    struct dimension *axis = &table->axes[index];
    axis->name = table->results->scenario->coordinates.items[index].axis;
    for (size_t result = 0; result < table->count; result++) {
        const char *label = label_at(table, result, index);
        if (strings_index(&axis->labels, label) < 0)
            VEC_PUSH(&axis->labels, (char *)label);
        axis->width = MAX(axis->width, text_width(label));
    }
}

static int row_label_width(const struct dimension *axis)
{
    return MAX(axis->width, text_width(axis->name)) + GAP;
}

static int margin(const struct table *table, size_t down)
{
    int width = GAP;
    for (size_t i = 0; i < down; i++)
        width += row_label_width(&table->axes[i]);
    return width;
}

/* Turns axes across, from the last, while the table fits and has more rows than columns. */
static void lay_out(struct table *table)
{
    for (size_t result = 0; result < table->count; result++)
        table->column_width =
            MAX(table->column_width, text_width(word_for(&table->results[result])) + GAP);
    table->columns = 1;
    for (table->down = table->axis_count; table->down > 1; table->down--) {
        const struct dimension *axis = &table->axes[table->down - 1];
        size_t columns = table->columns * axis->labels.count;
        int width = MAX(table->column_width, axis->width + GAP);
        if (table->columns * table->columns > table->count ||
            margin(table, table->down - 1) + columns * width + text_width(axis->name) + GAP >
                MAX_TABLE_WIDTH)
            break;
        table->columns = columns;
        table->column_width = width;
    }
}

static void print_padded(FILE *out, const char *text, int width)
{
    for (const char *c = text; *c; c++)
        fputc((unsigned char)*c < ' ' ? ' ' : *c, out);
    fprintf(out, "%*s", MAX(width - text_width(text), 0), "");
}

static void print_row_labels(const struct table *table, const struct scenario *cell)
{
    print_padded(table->out, "", GAP);
    for (size_t i = 0; i < table->down; i++)
        print_padded(table->out, cell ? cell->coordinates.items[i].label : table->axes[i].name,
                     row_label_width(&table->axes[i]));
}

static void print_header(const struct table *table)
{
    size_t span = table->columns;
    for (size_t i = table->down; i < table->axis_count; i++) {
        const struct dimension *axis = &table->axes[i];
        if (i + 1 == table->axis_count)
            print_row_labels(table, NULL);
        else
            print_padded(table->out, "", margin(table, table->down));
        span /= axis->labels.count;
        for (size_t group = 0; group * span < table->columns; group++)
            print_padded(table->out, axis->labels.items[group % axis->labels.count],
                         (int)span * table->column_width);
        fputs("< ", table->out);
        print_padded(table->out, axis->name, 0);
        fputc('\n', table->out);
    }
    if (table->down == table->axis_count) {
        print_row_labels(table, NULL);
        fputs("result\n", table->out);
    }
}

static size_t column_of(const struct table *table, size_t result)
{
    size_t column = 0;
    for (size_t i = table->down; i < table->axis_count; i++)
        column = column * table->axes[i].labels.count +
                 strings_index(&table->axes[i].labels, label_at(table, result, i));
    return column;
}

static bool same_row(const struct table *table, size_t a, size_t b)
{
    for (size_t i = 0; i < table->down; i++)
        if (strcmp(label_at(table, a, i), label_at(table, b, i)) != 0)
            return false;
    return true;
}

/* A row's cells are consecutive. Gives the first one of the next row. */
static size_t print_row(const struct table *table, size_t first)
{
    size_t end = first;
    while (end < table->count && same_row(table, first, end))
        end++;
    print_row_labels(table, table->results[first].scenario);
    for (size_t column = 0; column < table->columns; column++) {
        const struct cell_result *cell = NULL;
        for (size_t result = first; result < end; result++)
            cell = column_of(table, result) == column ? &table->results[result] : cell;
        fputs(cell ? colour(table->out, cell->pass ? COLOUR_GOOD : COLOUR_BAD) : "", table->out);
        print_padded(table->out, cell ? word_for(cell) : "-",
                     column + 1 < table->columns ? table->column_width : 0);
        fputs(colour(table->out, COLOUR_RESET), table->out);
    }
    fputc('\n', table->out);
    return end;
}

bool matrix_continues(const cell_results *cells, const struct scenario *next)
{
    const struct scenario *first = cells->count ? cells->items[0].scenario : NULL;
    return first && next->cell && strcmp(next->path, first->path) == 0 &&
           strcmp(next->cell, first->cell) != 0;
}

bool matrix_failure_is_new(const cell_results *cells, struct cell_result cell)
{
    VEC_EACH (earlier, cells)
        if (!earlier->pass && earlier->outcome == cell.outcome &&
            earlier->violated == cell.violated)
            return false;
    return !cell.pass;
}

static void print_verdict(FILE *out, const struct cell_result *results, size_t count)
{
    size_t failed = 0;
    for (size_t i = 0; i < count; i++)
        failed += !results[i].pass;
    fprintf(out, "%s%s%s  %s  %zu of %zu cells %s\n",
            colour(out, failed ? COLOUR_BAD : COLOUR_GOOD), failed ? "FAIL" : "PASS",
            colour(out, COLOUR_RESET), results->scenario->path, failed ? failed : count, count,
            failed ? "fail; one of each kind is shown above, and all with -v" : "pass");
}

static void print_caveats(FILE *out, const cell_results *cells)
{
    json_auto_t *cells_by_caveat = json_object();
    VEC_EACH (cell, cells) {
        VEC_EACH (caveat, &cell->caveats) {
            if (!json_object_get(cells_by_caveat, *caveat))
                json_object_set_new_nocheck(cells_by_caveat, *caveat, json_object());
            json_object_set_new_nocheck(json_object_get(cells_by_caveat, *caveat),
                                        cell->scenario->cell, json_null());
        }
    }
    const char *caveat;
    json_t *names;
    json_object_foreach (cells_by_caveat, caveat, names) {
        fprintf(out, "  %s  [%s]", caveat, json_object_iter_key(json_object_iter(names)));
        if (json_object_size(names) > 1)
            fprintf(out, " and %zu more", json_object_size(names) - 1);
        fputc('\n', out);
    }
}

void cell_results_free(cell_results *cells)
{
    VEC_EACH (cell, cells)
        strings_free(&cell->caveats);
    VEC_FREE(cells);
}

void matrix_print(FILE *out, const cell_results *cells)
{
    const struct cell_result *results = cells->items;
    size_t count = cells->count;
    if (count == 0)
        return;
    print_verdict(out, results, count);
    struct table table = {out, results, count, .axis_count = results->scenario->coordinates.count};
    table.axes = xcalloc(table.axis_count, sizeof *table.axes);
    for (size_t i = 0; i < table.axis_count; i++)
        collect_labels(&table, i);
    lay_out(&table);
    print_header(&table);
    for (size_t first = 0; first < count;)
        first = print_row(&table, first);
    for (size_t i = 0; i < table.axis_count; i++)
        VEC_FREE(&table.axes[i].labels);
    free(table.axes);
    print_caveats(out, cells);
}

json_t *cell_json(const struct scenario *scenario)
{
    json_t *cell = json_object();
    VEC_EACH (coordinate, &scenario->coordinates)
        json_object_set_new(cell, coordinate->axis, json_text(coordinate->label));
    return cell;
}
