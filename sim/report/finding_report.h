/*
 * Reports turn what a command found into text for people, JSON for scripts and JUnit for CI. They
 * decide nothing. A finding is printed here, the same way for every command: its summary and the
 * name of what it breaks, then indented lines with the reasons and the evidence. Each command's own
 * report adds what only that command knows, such as how many runs failed and how to replay one.
 */
#pragma once
#include <jansson.h>

#include "sim/check/finding.h"
#include "sim/report/junit.h"

/* Appends each line from `first` on, after the prefix. */
void report_lines(const strings *lines, size_t first, const char *prefix, struct buffer *out);
/* Each line of the text goes on a row, and only the first row has the label. */
void report_rows(struct buffer *out, const char *label, const char *text);

/* Appends "summary  [label]". The label is NULL for the name of the invariant. */
void finding_title(const struct finding *finding, const char *label, struct buffer *out);
/* Prints `word` in red, the title, the indented lines of `body` and an empty line. */
void finding_print(const char *word, const struct finding *finding, const char *label,
                   const char *body);
/* Adds a failed case, named by `subject` and the summary. */
void finding_add_junit(struct junit *junit, const char *subject, const struct finding *finding,
                       const char *body, const char *output);

/* `invariant` and `evidence`, with `summary` and `details`, or with both joined as `detail`. */
json_t *finding_json(const struct finding *finding, bool joined);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
