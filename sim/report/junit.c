#include "sim/report/junit.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"

static void add_escaped(struct buffer *out, const char *text)
{
    AUTO_FREE char *valid = utf8_repair(text);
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
}

void junit_add(struct junit *junit, struct junit_case test)
{
    static const char *const elements[JUNIT_RESULTS] = {
        [JUNIT_FAILURE] = "failure", [JUNIT_ERROR] = "error", [JUNIT_SKIPPED] = "skipped"};
    struct buffer *out = &junit->cases;
    junit->counts[test.result]++;
    junit->seconds += test.seconds;
    buffer_printf(out, "  <testcase classname=\"%s\" name=\"", junit->suite);
    add_escaped(out, test.name);
    buffer_printf(out, "\" time=\"%.3f\">", test.seconds);
    if (test.result != JUNIT_PASS) {
        buffer_printf(out, "<%s message=\"", elements[test.result]);
        add_escaped(out, test.message);
        buffer_printf(out, "\">");
        add_escaped(out, test.detail ?: "");
        buffer_printf(out, "</%s>", elements[test.result]);
    }
    if (test.output && *test.output) {
        buffer_printf(out, "<system-out>");
        add_escaped(out, test.output);
        buffer_printf(out, "</system-out>");
    }
    buffer_printf(out, "</testcase>\n");
}

/* Whether the root element is <testsuite> or <testsuites>. */
static bool is_junit(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n\xef\xbb\xbf");
        const char *end = strncmp(text, "<?", 2) == 0     ? "?>"
                          : strncmp(text, "<!--", 4) == 0 ? "-->"
                                                          : NULL;
        if (!end)
            return strncmp(text, "<testsuite", strlen("<testsuite")) == 0;
        if (!(text = strstr(text, end)))
            return false;
        text += strlen(end);
    }
}

static int check_replaceable(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : fs_cannot(error, "read", path);
    char head[4096] = "";
    size_t size = fread(head, 1, sizeof head - 1, file);
    int status = ferror(file) ? fs_cannot(error, "read", path) : 0;
    fclose(file);
    if (status == 0 && size > 0 && !is_junit(head))
        return fail(error,
                    "%s is not a JUnit report, and is left as it is; name the report first, as in "
                    "--junit results.xml",
                    path);
    return status;
}

int junit_claim(const char *suite, const char *path, struct error *error)
{
    /* A pipe or a terminal keeps nothing, and must get just one report. */
    struct stat info;
    if (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode)))
        return 0;
    if (check_replaceable(path, error) < 0)
        return -1;
    AUTO(junit_free) struct junit junit = {suite, path};
    junit_add(&junit, (struct junit_case){"the test ends", JUNIT_ERROR,
                                          "ckptsim crashed, was killed or is still running"});
    return junit_write(&junit, error);
}

int junit_write(const struct junit *junit, struct error *error)
{
    const int *counts = junit->counts;
    AUTO_FREE char *xml = xasprintf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "<testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"%d\" "
        "skipped=\"%d\" time=\"%.3f\">\n"
        "%s</testsuite>\n</testsuites>\n",
        junit->suite,
        counts[JUNIT_PASS] + counts[JUNIT_FAILURE] + counts[JUNIT_ERROR] + counts[JUNIT_SKIPPED],
        counts[JUNIT_FAILURE], counts[JUNIT_ERROR], counts[JUNIT_SKIPPED], junit->seconds,
        buffer_text(&junit->cases));
    return fs_write(junit->path, xml, strlen(xml), error);
}

void junit_free(struct junit *junit)
{
    buffer_free(&junit->cases);
}
