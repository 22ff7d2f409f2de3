#include "sim/search/crashtest/result.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "sim/base/fs.h"

enum { LARGEST_TEXT = 16 << 20, SHOWN = 120, SHORTEST_DIGEST = 5 };

int result_of_file(const char *path, char **result, struct error *error)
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

char *result_difference(const char *expected, const char *actual, double tolerance)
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

bool result_is_telling(const char *result)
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
