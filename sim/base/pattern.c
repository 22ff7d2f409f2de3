#include "sim/base/pattern.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    const char *option;
    pcre2_code *code;
    pcre2_match_data *match;
};

struct pattern *pattern_compile(const char *option, const char *text, struct error *error)
{
    int cause;
    size_t at;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &cause, &at, NULL);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(cause, message, sizeof message);
        error_format(error, "%s: %s at character %zu of '%s'", option, message, at, text);
        return NULL;
    }
    struct pattern pattern = {option, code, pcre2_match_data_create_from_pattern(code, NULL)};
    if (!pattern.match)
        die("out of memory");
    return xmemdup(&pattern, sizeof pattern);
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

const char *pattern_option(const struct pattern *pattern)
{
    return pattern->option;
}

int pattern_find(const struct pattern *pattern, const char *line, size_t length, size_t from,
                 const size_t **bounds, struct error *error)
{
    int count = pcre2_match(pattern->code, (PCRE2_SPTR)line, length, from, PCRE2_NOTEMPTY,
                            pattern->match, NULL);
    *bounds = pcre2_get_ovector_pointer(pattern->match);
    if (count < 0 && count != PCRE2_ERROR_NOMATCH)
        return fail(error, "%s cannot be matched against '%.80s'", pattern->option, line);
    return count < 0 ? 0 : count;
}
