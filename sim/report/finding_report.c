#include "sim/report/finding_report.h"

#include "sim/base/encode.h"
#include "sim/base/terminal.h"

void report_lines(const strings *lines, size_t first, const char *prefix, struct buffer *out)
{
    for (size_t i = first; i < lines->count; i++)
        buffer_printf(out, "%s%s\n", prefix, lines->items[i]);
}

void finding_title(const struct finding *finding, const char *label, struct buffer *out)
{
    buffer_printf(out, "%s  [%s]", finding->summary, label ?: cause_name(finding->cause));
}

void finding_print(const char *word, const struct finding *finding, const char *label,
                   const char *body)
{
    AUTO(buffer_free) struct buffer title = {0};
    finding_title(finding, label, &title);
    printf("%s%s%s  %s\n%s\n", colour(stdout, COLOUR_BAD), word, colour(stdout, COLOUR_RESET),
           title.data, body);
}

void finding_add_junit(struct junit *junit, const char *subject, const struct finding *finding,
                       const char *body, const char *output)
{
    AUTO_FREE char *name = xasprintf("%s: %s", subject, finding->summary);
    junit_add(junit, (struct junit_case){name, JUNIT_FAILURE, finding->summary, body, output});
}

json_t *finding_json(const struct finding *finding, bool joined)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s", finding->summary);
    for (size_t i = 0; joined && i < finding->details.count; i++)
        buffer_printf(&text, "%s%s", i == 0 ? ": " : "; ", finding->details.items[i]);
    return json_pack("{ss so so* so}", "invariant", cause_name(finding->cause),
                     joined ? "detail" : "summary", json_text(text.data), "details",
                     joined ? NULL : json_texts(&finding->details), "evidence",
                     json_texts(&finding->evidence));
}

void report_rows(struct buffer *out, const char *label, const char *text)
{
    for (; *text; label = "") {
        int length = (int)strcspn(text, "\n");
        buffer_printf(out, "  %-8s %.*s\n", label, length, text);
        text += length + (text[length] == '\n');
    }
}
