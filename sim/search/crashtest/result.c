#include "sim/search/crashtest/result.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <regex.h>
#include <sys/stat.h>

#include "sim/base/fs.h"
#include "sim/base/text.h"

enum { LARGEST_TEXT = 16 << 20, SHOWN = 120, SHORTEST_DIGEST = 5, SHORTEST_CHECKSUM = 8 };

int text_of_file(const char *path, char **result, struct error *error)
{
    struct stat info;
    struct buffer text = {0};
    if (stat(path, &info) < 0)
        return fs_cannot(error, "read", path);
    if (!S_ISREG(info.st_mode))
        return fail(error, "%s is not a file", path);
    if (info.st_size <= LARGEST_TEXT && fs_read(path, LARGEST_TEXT, &text, error) == 0 &&
        strlen(buffer_text(&text)) == text.size) {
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

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of the decimal number at `at`, or 0. Digits within a word, as in a hash, are none. */
static size_t number_at(const char *text, const char *at, double *value)
{
    const char *digits = at + (*at == '-' || *at == '+');
    if ((at > text && (is_word(at[-1]) || at[-1] == '.')) ||
        !isdigit((unsigned char)digits[*digits == '.']) || strncasecmp(digits, "0x", 2) == 0)
        return 0;
    char *end;
    *value = strtod(at, &end);
    return is_word(*end) || !isfinite(*value) ? 0 : end - at;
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
        size_t e_length = tolerance > 0 ? number_at(expected, e, &wanted) : 0;
        size_t a_length = e_length ? number_at(actual, a, &got) : 0;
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

bool text_is_precise(const char *result)
{
    for (const char *at = result; *at; at += *at != '\0') {
        size_t significant = 0, zeros = 0;
        bool digits = false;
        for (; is_word(*at) || (*at == '.' && isdigit((unsigned char)at[1])); at++) {
            digits |= isdigit((unsigned char)*at) != 0;
            if (*at == '0')
                zeros += significant > 0;
            else if (!isxdigit((unsigned char)*at) && *at != '.')
                significant = zeros = 0;
            else if (*at != '.')
                significant += zeros + 1, zeros = 0;
            if (digits && significant + (zeros == 1) >= SHORTEST_DIGEST)
                return text_is_telling(result);
        }
    }
    return false;
}

bool text_lacks_checksum(const char *expected, const char *actual)
{
    for (const char *at = expected; *at; at += *at != '\0') {
        const char *start = at;
        while (is_word(*at) || *at == '.')
            at++;
        start += starts_with(start, "0x") ? 2 : 0;
        AUTO_FREE char *word = xstrndup(start, at - start);
        size_t length = strspn(word, "0123456789abcdef");
        if (length >= SHORTEST_CHECKSUM && !word[length] && strpbrk(word, "abcdef") &&
            !strstr(actual, word))
            return true;
    }
    return false;
}

bool text_shows_number(const char *result, double number)
{
    for (const char *at = result; *at; at++) {
        double shown;
        size_t length = number_at(result, at, &shown);
        const char *point = memchr(at, '.', length);
        double decimals = point ? (double)strspn(point + 1, "0123456789") : 0;
        if (length > 0 && fabs(shown - number) <= (point ? 0.501 * pow(10, -decimals) : 0))
            return true;
    }
    return false;
}

bool text_has_time(const char *result)
{
    static const char pattern[] =
        "[0-9]:[0-9][0-9]|[0-9]{4}-[0-9]{2}-[0-9]{2}|/s(ec)?\\b|\\bs/[a-z]|per.second|"
        "\\b[0-9][0-9.]* ?(s|ms|us|m|h|secs?|seconds?|mins?|minutes?|hours?)\\b|"
        "time\\b|elapsed|\\btook\\b|duration";
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        die("out of memory");
    bool found = regexec(&compiled, result, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

bool text_is_telling(const char *result)
{
    for (const char *nan = result; (nan = strcasestr(nan, "nan")); nan++)
        if ((nan == result || !is_word(nan[-1])) && !is_word(nan[3]))
            return false;
    /* A fraction, or a word as long as a checksum; "12 of 12 steps" holds neither. */
    for (const char *at = result; *at; at += *at != '\0') {
        const char *word = at;
        bool digits = false;
        for (; is_word(*at); at++)
            digits |= isdigit((unsigned char)*at) != 0;
        if (digits &&
            (at - word >= SHORTEST_DIGEST || (*at == '.' && isdigit((unsigned char)at[1]))))
            return true;
    }
    return false;
}

char *result_summary(const char *result)
{
    size_t length = strcspn(result, "\n");
    bool more = length > SHOWN || result[length + strspn(result + length, "\n")];
    return xasprintf("%.*s%s", (int)(length < SHOWN ? length : SHOWN), result, more ? "..." : "");
}
