/* Names and messages come from users and from damaged files, so they may hold any bytes. */
#pragma once
#include <jansson.h>

#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"

/* Of every report but bench's. Adding a field does not change it. */
enum { REPORT_FORMAT = 1 };

/* A copy in which each byte that is not valid UTF-8 is U+FFFD. The caller frees it. */
char *utf8_repair(const char *text);

/* A JSON string of any bytes; JSON null for NULL. */
json_t *json_text(const char *text);
/* An array of such strings. */
json_t *json_texts(const strings *texts);

/* Appends the value as one line, and releases it. */
void json_add_line(struct buffer *out, json_t *value);
/* The same on standard output. */
void json_print_line(json_t *value);
/* The same for a report, an object that users store, to which it adds `format_version`. */
void json_print_report(json_t *report);
