#include "sim/report/junit.h"

#include "sim/report/encode.h"
#include "sim/util/fs.h"

static void add_escaped(struct buffer *out, const char *text)
{
    char *valid = utf8_repair(text);
    for (const char *c = valid; *c; c++) {
        /* XML 1.0 cannot hold other control characters, U+FFFE or U+FFFF, even as references. */
        if (strchr("<>&\"'\r", *c)) {
            buffer_printf(out, "&#%d;", *c);
        } else if ((unsigned char)*c < ' ' && *c != '\n' && *c != '\t') {
            buffer_add(out, "?", 1);
        } else if (strncmp(c, "\xef\xbf\xbe", 3) == 0 || strncmp(c, "\xef\xbf\xbf", 3) == 0) {
            buffer_add(out, "?", 1);
            c += 2;
        } else {
            buffer_add(out, c, 1);
        }
    }
    free(valid);
}

void junit_add(struct junit *junit, const char *name, double seconds, enum junit_result result,
               const char *message, const char *detail)
{
    struct buffer *out = &junit->cases;
    junit->counts[result]++;
    junit->seconds += seconds;
    buffer_printf(out, "  <testcase classname=\"%s\" name=\"", junit->suite);
    add_escaped(out, name);
    buffer_printf(out, "\" time=\"%.3f\">", seconds);
    if (result != JUNIT_PASS) {
        const char *element = result == JUNIT_FAILURE ? "failure" : "error";
        buffer_printf(out, "<%s message=\"", element);
        add_escaped(out, message);
        buffer_printf(out, "\">");
        add_escaped(out, detail);
        buffer_printf(out, "</%s>", element);
    }
    buffer_printf(out, "</testcase>\n");
}

int junit_write(const struct junit *junit, const char *path, struct error *error)
{
    const int *counts = junit->counts;
    char *xml = xasprintf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "<testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"%d\" time=\"%.3f\">\n"
        "%s</testsuite>\n</testsuites>\n",
        junit->suite, counts[JUNIT_PASS] + counts[JUNIT_FAILURE] + counts[JUNIT_ERROR],
        counts[JUNIT_FAILURE], counts[JUNIT_ERROR], junit->seconds, buffer_text(&junit->cases));
    int status = fs_write(path, xml, strlen(xml), error);
    free(xml);
    return status;
}

void junit_free(struct junit *junit)
{
    buffer_free(&junit->cases);
}
