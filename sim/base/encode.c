#include "sim/base/encode.h"

#include <stdio.h>

/* The length of the well-formed sequence at `s`, or 0. The ranges are those of RFC 3629. */
static size_t sequence_length(const unsigned char *s)
{
    if (s[0] < 0x80)
        return 1;
    if (s[0] < 0xc2 || s[0] > 0xf4)
        return 0;
    size_t length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
    int low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
    int high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;
    if (s[1] < low || s[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((s[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

char *utf8_repair(const char *text)
{
    struct buffer out = {0};
    while (*text) {
        size_t length = sequence_length((const unsigned char *)text);
        buffer_add(&out, length ? text : "\xef\xbf\xbd", length ? length : 3);
        text += length ? length : 1;
    }
    return buffer_take(&out);
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *repaired = utf8_repair(text);
    return json_string(repaired);
}

json_t *json_texts(const strings *texts)
{
    json_t *array = json_array();
    VEC_EACH (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

void json_add_line(struct buffer *out, json_t *value)
{
    AUTO_FREE char *line = json_dumps(value, JSON_REAL_PRECISION(9));
    if (!line)
        die("cannot build a JSON report");
    buffer_printf(out, "%s\n", line);
    json_decref(value);
}

void json_print_line(json_t *value)
{
    AUTO(buffer_free) struct buffer line = {0};
    json_add_line(&line, value);
    fputs(line.data, stdout);
}

void json_print_report(json_t *report)
{
    if (json_object_set_new(report, "format_version", json_integer(REPORT_FORMAT)) < 0)
        die("cannot build a JSON report");
    json_print_line(report);
}
