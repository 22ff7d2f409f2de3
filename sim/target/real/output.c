#include "sim/target/real/output.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "runtime/base/buffer.h"

enum { TAIL_LINES = 8 };

struct output_scan {
    const struct pattern *pattern; /* NULL matches each whole line */
    char **last;                   /* takes each match in turn, unless `steps` does */
    printed_steps *steps;
};

static char *groups_of(const char *line, const size_t *bounds, int count)
{
    struct buffer text = {0};
    for (int i = count > 1; i < count; i++)
        if (bounds[2 * i] < bounds[2 * i + 1])
            buffer_printf(&text, "%s%.*s", text.size ? " " : "",
                          (int)(bounds[2 * i + 1] - bounds[2 * i]), line + bounds[2 * i]);
    return buffer_take(&text);
}

static int take_match(const struct output_scan *scan, const char *text, uint64_t end,
                      struct error *error)
{
    if (!scan->steps) {
        free(*scan->last);
        *scan->last = xstrdup(text);
        return 0;
    }
    const char *c = text + strcspn(text, "0123456789");
    if (!*c)
        return fail(error, "%s matched '%.80s', which holds no step number",
                    pattern_option(scan->pattern), text);
    char digits[64] = "";
    for (size_t used = 0; used < sizeof digits - 1 && *c && strchr("0123456789.,_", *c); c++)
        if (*c != ',' && *c != '_')
            digits[used++] = *c;
    *VEC_ADD(scan->steps) = (struct printed_step){strtod(digits, NULL), end};
    return 0;
}

static int scan_line(const struct output_scan *scan, const char *line, size_t length,
                     uint64_t offset, struct error *error)
{
    const struct pattern *pattern = scan->pattern;
    if (!pattern)
        return line[strspn(line, " \t")] ? take_match(scan, line, offset + length, error) : 0;
    int status = 0;
    for (size_t at = 0; at < length && status == 0;) {
        const size_t *bounds;
        int count = pattern_find(pattern, line, length, at, &bounds, error);
        if (count <= 0)
            return count;
        at = bounds[1] > at ? bounds[1] : at + 1;
        char *text = groups_of(line, bounds, count);
        status = take_match(scan, text, offset + at, error);
        free(text);
    }
    return status;
}

static int scan_file(const char *path, const struct output_scan *scan, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, errno, "cannot read %s", path);
    struct buffer line = {0};
    int status = 0;
    uint64_t offset = 0;
    for (int c = 0; c != EOF && status == 0; offset++) {
        c = getc_unlocked(file);
        /* Progress bars end their lines with a carriage return. A NUL would hide what follows. */
        if (c != EOF && c != '\n' && c != '\r') {
            buffer_add(&line, &(char){c ? (char)c : '?'}, 1);
        } else if (line.size > 0) {
            status = scan_line(scan, line.data, line.size, offset - line.size, error);
            line.size = 0;
        }
    }
    if (ferror(file))
        status = fail(error, "cannot read %s", path);
    fclose(file);
    buffer_free(&line);
    return status;
}

int output_last(const char *path, const struct pattern *pattern, char **text, struct error *error)
{
    return scan_file(path, &(struct output_scan){pattern, .last = text}, error);
}

int output_steps(const char *path, const struct pattern *pattern, printed_steps *steps,
                 struct error *error)
{
    return scan_file(path, &(struct output_scan){pattern, .steps = steps}, error);
}

void output_tail(const char *path, char *tail, size_t size)
{
    size_t length = 0;
    FILE *file = fopen(path, "re");
    if (file) {
        if (fseek(file, 1 - (long)size, SEEK_END) < 0)
            clearerr(file); /* it is shorter than that */
        length = fread(tail, 1, size - 1, file);
        fclose(file);
    }
    while (length > 0 && isspace((unsigned char)tail[length - 1]))
        length--;
    size_t start = length;
    for (int lines = 0; start > 0; start--) {
        char *c = &tail[start - 1];
        if (*c == '\r')
            *c = tail[start] == '\n' ? ' ' : '\n';
        if (*c == '\n' && ++lines == TAIL_LINES)
            break;
        if (iscntrl((unsigned char)*c) && *c != '\n' && *c != '\t')
            *c = '?';
    }
    memmove(tail, tail + start, length - start);
    tail[length - start] = '\0';
}
