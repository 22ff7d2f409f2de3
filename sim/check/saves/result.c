#include "sim/check/saves/result.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "sim/base/fs.h"
#include "sim/base/text.h"

enum { LARGEST_TEXT = 16 << 20, SHOWN = 120 };

int text_of_file(const char *path, char **result, struct error *error)
{
    struct stat info;
    struct buffer text = {0};
    if (stat(path, &info) < 0)
        return fs_cannot(error, "read", path);
    if (!S_ISREG(info.st_mode))
        return fail(error, "%s is not a file", path);
    if (info.st_size <= LARGEST_TEXT && fs_read(path, LARGEST_TEXT, &text, error) == 0 &&
        bytes_are_text(&text)) {
        *result = buffer_take(&text);
        return 0;
    }
    buffer_free(&text);
    uint64_t digest;
    if (fs_digest_path(path, &digest, error) < 0)
        return -1;
    /* As one word, so that no tolerance applies to it. */
    *result = xasprintf("binary:%" PRId64 "B:x%016" PRIx64, (int64_t)info.st_size, digest);
    return 0;
}

int result_of_file(const char *path, bool keeps_values, struct run_result *result,
                   struct error *error)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return fs_cannot(error, "read", path);
    bool is_folder = S_ISDIR(info.st_mode), by_value = is_folder;
    if (!is_folder && text_of_file(path, &result->text, error) < 0)
        return -1;
    /* A file that no format opens is still compared as it stands. */
    if (saved_read_path(path, keeps_values, &result->value, error) < 0 && is_folder)
        return -1;
    VEC_EACH (part, &result->value.parts)
        by_value |= part->kind != SAVED_BYTES;
    if (!by_value) {
        saved_free(&result->value);
    } else if (is_folder || starts_with(result->text, "binary:")) {
        free(result->text);
        result->text = result->value.parts.count ? xasprintf("%zu parts", result->value.parts.count)
                                                 : xstrdup("");
    }
    return 0;
}

void run_result_free(struct run_result *result)
{
    free(result->text);
    free(result->why_missing);
    saved_free(&result->value);
    *result = (struct run_result){0};
}

/* The part of the line around `at`. */
static char *excerpt(const char *text, const char *at)
{
    const char *start = at;
    while (start > text && start[-1] != '\n' && at - start < SHOWN / 2)
        start--;
    size_t length = strcspn(start, "\n");
    return xasprintf("%s%.*s%s", start > text && start[-1] != '\n' ? "..." : "",
                     (int)(length < SHOWN ? length : SHOWN), start, length > SHOWN ? "..." : "");
}

static char *text_difference(const char *expected, const char *actual, double tolerance)
{
    const char *e = expected, *a = actual;
    while (*e || *a) {
        double wanted = 0, got = 0;
        size_t e_length = tolerance > 0 ? text_number_at(expected, e, &wanted) : 0;
        size_t a_length = e_length ? text_number_at(actual, a, &got) : 0;
        if (a_length ? fabs(got - wanted) > tolerance * fmax(1, fabs(wanted)) : *e != *a) {
            char *is = excerpt(actual, a), *should_be = excerpt(expected, e);
            char *difference = strcmp(is, should_be) == 0
                                   ? xasprintf("\"%s\" with a different ending", is)
                                   : xasprintf("\"%s\", not \"%s\"", is, should_be);
            free(is);
            free(should_be);
            return difference;
        }
        e += a_length ? e_length : 1;
        a += a_length ? a_length : 1;
    }
    return NULL;
}

static char *value_difference(const struct save_parts *expected, const struct save_parts *actual,
                              const struct save_rules *rules)
{
    VEC_EACH (part, &expected->parts) {
        const struct saved_part *other = saved_find(actual, part->name);
        if (!rules_waive(rules, part->name) &&
            !(other && saved_parts_agree(part, other, rules->tolerance)))
            return saved_parts_describe(part, other);
    }
    VEC_EACH (part, &actual->parts)
        if (!rules_waive(rules, part->name) && !saved_find(expected, part->name))
            return saved_parts_describe(NULL, part);
    return NULL;
}

char *result_difference(const struct run_result *expected, const struct run_result *actual,
                        const struct save_rules *rules)
{
    if (!actual->text)
        return xasprintf("no result: %s", actual->why_missing);
    bool by_value = expected->value.parts.count > 0;
    char *how = by_value ? value_difference(&expected->value, &actual->value, rules)
                         : text_difference(expected->text, actual->text, rules->tolerance);
    char *difference =
        how ? xasprintf("%s %s", by_value ? "a result in which" : "the result", how) : NULL;
    free(how);
    return difference;
}

char *result_summary(const char *result)
{
    size_t length = strcspn(result, "\n");
    bool more = length > SHOWN || result[length + strspn(result + length, "\n")];
    return xasprintf("%.*s%s", (int)(length < SHOWN ? length : SHOWN), result, more ? "..." : "");
}
