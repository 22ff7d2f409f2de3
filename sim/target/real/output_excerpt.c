/*
 * A launcher such as torchrun ends with a long report of its own, and the ranks that survive the
 * first failure add errors about their lost peer. The real error is above both. An exception's
 * message may also quote stack traces, which push its cause out of the last lines.
 */
#include <ctype.h>
#include <stdio.h>

#include "runtime/base/buffer.h"
#include "sim/base/text.h"
#include "sim/target/real/output.h"

enum { BYTES_READ = 1 << 20, LINES_SHOWN = 8, LINES_AROUND = 4, LONGEST_LINE = 240 };

static void read_lines(const char *path, strings *lines)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fseek(file, -BYTES_READ, SEEK_END) < 0)
        clearerr(file); /* it is shorter than that */
    struct buffer line = {0};
    for (int c = 0; c != EOF;) {
        c = getc_unlocked(file);
        if (c != EOF && c != '\n' && c != '\r')
            buffer_add(&line, &(char){c == '\t' ? ' ' : iscntrl(c) ? '?' : (char)c}, 1);
        else if (line.size > 0 && line.data[strspn(line.data, " ")])
            VEC_PUSH(lines, buffer_take(&line));
        else
            buffer_free(&line);
    }
    fclose(file);
}

static bool has_any(const char *line, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(line, phrases[i]))
            return true;
    return false;
}

/* As in "KeyError: 'a'" or "[rank1]: pickle.UnpicklingError: ...". */
static bool names_an_exception(const char *line)
{
    const char *tag_end = *line == '[' ? strstr(line, "]:") : NULL;
    line = tag_end ? tag_end + 2 + (tag_end[2] == ' ') : line;
    size_t length = 0;
    while (isalnum((unsigned char)line[length]) || (line[length] && strchr("_.", line[length])))
        length++;
    char *name = xstrndup(line, length);
    bool is_one = (!line[length] || line[length] == ':') &&
                  (ends_with(name, "Error") || ends_with(name, "Exception"));
    free(name);
    return is_one;
}

static bool is_consequence(const char *line)
{
    static const char *const phrases[] = {"ChildFailedError", "closed by peer",
                                          "reset by peer",    "Broken pipe",
                                          "SignalException",  "DistNetworkError"};
    return has_any(line, phrases, COUNT_OF(phrases));
}

/* The number of lines before the launcher's own report. */
static size_t before_launcher(const strings *lines)
{
    static const char *const phrases[] = {"closing signal SIG", "failed (exitcode: "};
    for (size_t i = 0; i < lines->count; i++)
        if (has_any(lines->items[i], phrases, COUNT_OF(phrases)))
            return i > 0 && strstr(lines->items[i], "Sending") ? i : i + 1;
    return lines->count;
}

/* Removes the frames among lines `first` to `end`, and their headings. Gives the new end. */
static size_t drop_frames(strings *lines, size_t first, size_t end)
{
    size_t kept = first, frame_indent = SIZE_MAX;
    for (size_t i = first; i < end; i++) {
        char *line = lines->items[i];
        size_t indent = strspn(line, " ");
        bool is_frame = starts_with(line + indent, "File \"");
        if (is_frame && kept > first && ends_with(lines->items[kept - 1], ":"))
            kept--;
        if (is_frame || indent <= frame_indent)
            frame_indent = is_frame ? indent : SIZE_MAX;
        if (frame_indent == SIZE_MAX) {
            lines->items[i] = lines->items[kept];
            lines->items[kept++] = line;
        }
    }
    return kept;
}

static void add_lines(const strings *lines, size_t end, size_t most, struct buffer *out)
{
    for (size_t i = end > most ? end - most : 0; i < end; i++)
        buffer_printf(out, "%s%.*s%s", out->size ? "\n" : "", LONGEST_LINE, lines->items[i],
                      strlen(lines->items[i]) > LONGEST_LINE ? "..." : "");
}

void output_excerpt(const char *path, char *excerpt, size_t size)
{
    strings lines = {0};
    read_lines(path, &lines);
    size_t end = before_launcher(&lines), error = end;
    while (error > 0 &&
           (!names_an_exception(lines.items[error - 1]) || is_consequence(lines.items[error - 1])))
        error--;
    if (error > 0)
        end = drop_frames(&lines, error, end);
    struct buffer out = {0};
    if (error > 0 && error + LINES_AROUND < end) {
        add_lines(&lines, error + 1, LINES_AROUND + 1, &out);
        buffer_printf(&out, "\n...");
        add_lines(&lines, end, 2, &out);
    } else {
        add_lines(&lines, end, LINES_SHOWN, &out);
    }
    /* Whole lines go from the top, where the traceback is, until the rest fits. */
    const char *text = buffer_text(&out);
    while (strlen(text) >= size && strchr(text, '\n'))
        text = strchr(text, '\n') + 1;
    snprintf(excerpt, size, "%s", text);
    buffer_free(&out);
    strings_free(&lines);
}
