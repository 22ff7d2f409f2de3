#include "sim/check/saves/printed.h"

#include <ctype.h>
#include <math.h>
#include <regex.h>

#include "sim/base/encode.h"
#include "sim/base/text.h"
#include "sim/check/saves/words.h"

enum { SHORTEST_DIGEST = 5, SHORTEST_CHECKSUM = 8 };

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

size_t text_number_at(const char *text, const char *at, double *value)
{
    const char *digits = at + (*at == '-' || *at == '+');
    if ((at > text && (is_word(at[-1]) || at[-1] == '.')) ||
        !isdigit((unsigned char)digits[*digits == '.']) || strncasecmp(digits, "0x", 2) == 0)
        return 0;
    char *end;
    *value = strtod(at, &end);
    return is_word(*end) || !isfinite(*value) ? 0 : end - at;
}

void text_numbers(const char *text, printed_numbers *numbers)
{
    for (const char *at = text, *label = text; *at;) {
        double value;
        size_t length = text_number_at(text, at, &value);
        if (length == 0) {
            at++;
            continue;
        }
        VEC_PUSH(numbers, {value, strspn(at, "+-0123456789") >= length, label, at - label, length});
        label = at += length;
    }
}

size_t text_count_fractions(const char *text)
{
    size_t count = 0;
    for (const char *at = text; *(at += strspn(at, " \t\r\n,;[]()")); count++) {
        double value;
        size_t length = text_number_at(text, at, &value);
        if (strspn(at, "+-0123456789") >= length)
            return 0;
        at += length;
    }
    return count;
}

bool bytes_are_text(struct buffer *bytes)
{
    AUTO_FREE char *repaired = utf8_repair(buffer_text(bytes));
    return strlen(repaired) == bytes->size && strcmp(repaired, buffer_text(bytes)) == 0;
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

static bool has_many_digits(const char *result)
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

bool text_is_precise(const char *result)
{
    AUTO_FREE char *rest = xstrdup(result);
    printed_numbers numbers = {0};
    text_numbers(result, &numbers);
    VEC_EACH (number, &numbers)
        if (words_meaning(number->label, number->label_length) >= WORD_PROGRESS)
            memset(rest + (number->label - result) + number->label_length, ' ', number->length);
    VEC_FREE(&numbers);
    return has_many_digits(rest);
}

/* Whether `expected` has a checksum in hexadecimal that `actual` lacks. */
static bool lacks_checksum(const char *expected, const char *actual)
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

/* Its unit may follow it, as in "6 steps". */
static bool counts_progress(const struct printed_number *number)
{
    const char *after = number->label + number->label_length + number->length;
    after += strspn(after, " ");
    enum word_meaning meaning = words_meaning(number->label, number->label_length);
    return (meaning ?: words_meaning(after, strcspn(after, " "))) == WORD_PROGRESS;
}

/* A line with a step in it is a log, whose loss is often the mean since the line before. */
static bool is_of_launch(const struct printed_number *number, bool is_log)
{
    const char *label = number->label;
    size_t length = number->label_length;
    if (words_name_held_out(label, length))
        return false;
    if (number->is_whole)
        return counts_progress(number);
    return words_meaning(label, length) == WORD_LOSS &&
           (words_include(label, length, " mean avg average running total train training ") ||
            (is_log && !words_include(label, length, " final ")));
}

bool text_differs_by_launch(const char *expected, const char *actual)
{
    printed_numbers numbers = {0}, others = {0};
    text_numbers(expected, &numbers);
    text_numbers(actual, &others);
    bool is_log = false, agrees = !lacks_checksum(expected, actual);
    VEC_EACH (number, &numbers)
        is_log |= number->is_whole && counts_progress(number);
    VEC_EACH (number, &numbers) {
        bool is_there = false;
        VEC_EACH (other, &others)
            is_there |= other->value == number->value;
        agrees &= is_there || is_of_launch(number, is_log);
    }
    VEC_FREE(&numbers);
    VEC_FREE(&others);
    return agrees;
}
