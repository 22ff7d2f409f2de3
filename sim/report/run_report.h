/* A verdict as text and as JSON. */
#pragma once
#include <jansson.h>

#include "sim/check/verdict.h"

/* What follows "PASS  file  ": the cause of a failure, or what happened. */
void report_headline(const struct run *run, const struct verdict *verdict, struct buffer *out);
/* Indented lines: the causes and the evidence. A pass shows the violations that it expected. */
void report_findings(const struct run *run, const struct verdict *verdict, struct buffer *out);
/* Indented lines: what each launch did. */
void report_launches(const struct run *run, const struct verdict *verdict, struct buffer *out);
/* Indented lines: each role's peak memory in the last launch. */
void report_memory(const struct run *run, struct buffer *out);

json_t *report_json(const struct run *run, const struct verdict *verdict);

/* Appends a line for each reason why something was not judged, and perhaps for each warning. */
void report_caveats(const struct verdict *verdict, bool with_warnings, strings *lines);
