#include "sim/perf/plot/figure.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"
#include "sim/base/program.h"
#include "sim/perf/plot/scripts.h"

#define DEFAULT_FOLDER "ckptsim-plots"

enum { MAX_TEXT = 400 };

static const char *const extensions[] = {"svg", "png", "tsv", "gp"};

struct figure *figure_add(figures *list, const char *name, const char *script, const char *columns)
{
    struct figure *figure = VEC_ADD(list);
    *figure = (struct figure){xstrdup(name), script};
    buffer_printf(&figure->data, "%s\n", columns);
    figure_set_text(figure, "name", "%s", name);
    return figure;
}

void figures_free(figures *list)
{
    VEC_EACH (figure, list) {
        free(figure->name);
        buffer_free(&figure->variables);
        buffer_free(&figure->data);
    }
    VEC_FREE(list);
}

/* Valid UTF-8 on one line, as SVG and a table need. The caller frees it. */
static char *printable(const char *text)
{
    char *clean = utf8_repair(text);
    for (char *c = clean; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    return clean;
}

/*
 * gnuplot runs `commands` and expands @macros before it parses a line, and decodes octal escapes
 * after. One that starts with 0 takes up to four digits, so all are written with four.
 */
static void add_quoted(struct buffer *out, const char *text)
{
    AUTO_FREE char *clean = printable(text);
    buffer_printf(out, "\"");
    for (const char *c = clean; *c; c++)
        buffer_printf(out, strchr("\"'`@\\#$", *c) ? "\\%04o" : "%c", *c);
    buffer_printf(out, "\"\n");
}

void figure_set_text(struct figure *figure, const char *variable, const char *format, ...)
{
    char text[MAX_TEXT];
    FORMAT_INTO(text, format);
    buffer_printf(&figure->variables, "%s = ", variable);
    add_quoted(&figure->variables, text);
}

void figure_set_texts(struct figure *figure, const char *variable, const strings *texts)
{
    buffer_printf(&figure->variables, "%s_count = %zu\n", variable, texts->count);
    if (texts->count)
        buffer_printf(&figure->variables, "array %s[%zu]\n", variable, texts->count);
    for (size_t i = 0; i < texts->count; i++) {
        buffer_printf(&figure->variables, "%s[%zu] = ", variable, i + 1);
        add_quoted(&figure->variables, texts->items[i]);
    }
}

void figure_set_number(struct figure *figure, const char *variable, double value)
{
    buffer_printf(&figure->variables, "%s = %.9g\n", variable, value);
}

void figure_set_numbers(struct figure *figure, const char *variable, const numbers *values)
{
    if (values->count)
        buffer_printf(&figure->variables, "array %s[%zu]\n", variable, values->count);
    for (size_t i = 0; i < values->count; i++)
        buffer_printf(&figure->variables, "%s[%zu] = %#.9g\n", variable, i + 1, values->items[i]);
}

void figure_add_row(struct figure *figure, const char *label, const char *format, ...)
{
    char cells[MAX_TEXT];
    FORMAT_INTO(cells, format);
    AUTO_FREE char *clean = printable(label ? label : "");
    /* A reader of the table would take one as the start of a quoted field. */
    for (char *quote = clean; (quote = strchr(quote, '"'));)
        *quote = '\'';
    buffer_printf(&figure->data, "%s%s%s\n", cells, label ? "\t" : "", clean);
}

static char *make_new_folder(struct error *error)
{
    for (int number = 1;; number++) {
        char *path = xasprintf(number == 1 ? DEFAULT_FOLDER : DEFAULT_FOLDER "-%d", number);
        if (mkdir(path, 0777) == 0)
            return path;
        bool taken = errno == EEXIST;
        error_format(error, "cannot create %s: %s; name a folder with --out", path,
                     strerror(errno));
        free(path);
        if (!taken)
            return NULL;
    }
}

static int check_names_free(const figures *list, const char *folder, struct error *error)
{
    int result = 0;
    VEC_EACH (figure, list) {
        for (size_t i = 0; i < COUNT_OF(extensions) && result == 0; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s.%s", folder, figure->name, extensions[i]);
            struct stat status;
            if (lstat(path, &status) == 0)
                result = fail(error, "%s exists; remove it, or name another folder", path);
        }
    }
    return result;
}

static int write_part(const char *folder, const struct figure *figure, const char *extension,
                      const struct buffer *content, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s.%s", folder, figure->name, extension);
    return fs_write_new(path, content->data, content->size, error);
}

static int write_sources(const char *folder, const struct figure *figure, struct error *error)
{
    AUTO(buffer_free) struct buffer script = {0};
    buffer_printf(&script,
                  "# In this folder, \"gnuplot %s.gp\" redraws the SVG; add -e png=1 before the\n"
                  "# file's name for the PNG.\n%s\n%s\n%s%s",
                  figure->name, buffer_text(&figure->variables), script_text("style.gp"),
                  figure->prelude ? script_text(figure->prelude) : "", script_text(figure->script));
    int result = write_part(folder, figure, "tsv", &figure->data, error);
    if (result == 0)
        result = write_part(folder, figure, "gp", &script, error);
    return result;
}

static int run_gnuplot(const char *folder, const struct figure *figure, struct error *error)
{
    AUTO_FREE char *script = xasprintf("./%s.gp", figure->name);
    /* -d: without the user's start-up file. */
    const char *const svg[] = {"gnuplot", "-d", script, NULL};
    const char *const png[] = {"gnuplot", "-d", "-e", "png=1", script, NULL};
    int result = program_run(svg, folder, NULL, error);
    if (result == 0)
        result = program_run(png, folder, NULL, error);
    if (result == STATUS_REFUSED)
        return fail(error,
                    "gnuplot is not installed, so nothing was drawn; the data and scripts are in "
                    "%s\n  on Debian or Ubuntu: sudo apt-get install gnuplot-nox",
                    folder);
    return result < 0 ? fail_within(error, "cannot draw %s/%s", folder, figure->name) : 0;
}

int figures_draw(const figures *list, const char *folder, strings *drawn, struct error *error)
{
    AUTO_FREE char *path = folder ? xstrdup(folder) : make_new_folder(error);
    if (!path || fs_make_dirs(path, error) < 0 || check_names_free(list, path, error) < 0)
        return STATUS_REFUSED;
    if (access(path, W_OK | X_OK) < 0)
        return refuse(error, "cannot write in %s: %s", path, strerror(errno));
    VEC_EACH (figure, list)
        if (write_sources(path, figure, error) < 0)
            return STATUS_FAILED;
    VEC_EACH (figure, list) {
        if (run_gnuplot(path, figure, error) < 0)
            return STATUS_FAILED;
        VEC_PUSH(drawn, xasprintf("%s/%s", path, figure->name));
    }
    return 0;
}

json_t *drawn_to_json(const strings *drawn)
{
    json_t *files = json_array();
    VEC_EACH (stem, drawn) {
        for (size_t i = 0; i < COUNT_OF(extensions); i++) {
            AUTO_FREE char *path = xasprintf("%s.%s", *stem, extensions[i]);
            json_array_append_new(files, json_text(path));
        }
    }
    return files;
}

void drawn_print(const strings *drawn)
{
    VEC_EACH (stem, drawn)
        printf("wrote %s.svg, .png, .tsv and .gp\n", *stem);
}
