#include "sim/history/name_pattern.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/buffer.h"

#define DIGITS "0123456789"

/* Shorter hexadecimal words are too often real ones, such as "face" or "bf16". */
enum { SHORTEST_RANDOM_WORD = 8 };

/* The length of the random word at `at`, with any further groups of a UUID; or 0. */
static size_t random_word(const char *at)
{
    size_t length = strspn(at, DIGITS "abcdef");
    if (length < SHORTEST_RANDOM_WORD)
        return 0;
    size_t whole = strspn(at, DIGITS "abcdef-");
    if (length == 8 && whole >= 36 && at[8] == '-' && at[13] == '-' && at[23] == '-')
        return 36;
    return strspn(at, DIGITS) == length && length < 16 ? 0 : length;
}

/* Passes a separator, if there is one, and two digits within those bounds. */
static bool take_pair(const char **at, const char *separators, int least, int most)
{
    const char *pair = *at + (**at && strchr(separators, **at));
    int value = strspn(pair, DIGITS) >= 2 ? (pair[0] - '0') * 10 + pair[1] - '0' : -1;
    if (value < least || value > most)
        return false;
    *at = pair + 2;
    return true;
}

/* The length of a time such as "2026-01-31_23-59-59", "20260131" or "1769903999"; or 0. */
static size_t time_word(const char *start)
{
    size_t digits = strspn(start, DIGITS);
    if ((digits == 10 || digits == 13) && start[0] == '1' && start[1] >= '7')
        return digits;
    const char *at = start;
    if (!take_pair(&at, "", 20, 20) || !take_pair(&at, "", 24, 99) ||
        !take_pair(&at, "-_.", 1, 12) || !take_pair(&at, "-_.", 1, 31))
        return 0;
    const char *date = at;
    if (take_pair(&at, "-_T ", 0, 23) && take_pair(&at, "-_:.", 0, 59)) {
        take_pair(&at, "-_:.", 0, 60);
        if (strspn(at, DIGITS) == 0)
            return at - start;
    }
    return strspn(date, DIGITS) == 0 ? date - start : 0;
}

/* Savers add "-v1" to a name that is taken. It is still the same file of the save. */
static size_t version_suffix(const char *at)
{
    size_t digits = strncmp(at, "-v", 2) == 0 ? strspn(at + 2, DIGITS) : 0;
    return digits > 0 && at[2 + digits] == '.' ? 2 + digits : 0;
}

void name_pattern_of(const char *path, size_t length, struct name_pattern *pattern)
{
    pattern->shape = 0;
    pattern->count = 0;
    for (size_t at = 0; at < length;) {
        at += version_suffix(path + at);
        size_t random = random_word(path + at);
        /* A metric in a name, as in "loss=-0.3", may change its sign. */
        size_t sign = at > 0 && path[at - 1] == '=' && path[at] == '-';
        size_t digits = strspn(path + at + sign, DIGITS);
        size_t time = digits > 0 && !random ? time_word(path + at) : 0;
        size_t size = MIN(random ?: time ?: digits ? sign + digits : 0, length - at);
        if (size > 0 && pattern->count < MOST_NAME_NUMBERS)
            pattern->numbers[pattern->count++] =
                (struct name_number){at, size, XXH3_64bits(path + at, size), random > 0, time > 0};
        pattern->shape = XXH3_64bits_withSeed(size > 0 ? "" : path + at, 1, pattern->shape);
        at += MAX(size, 1);
    }
}

uint64_t name_shape(const char *path)
{
    struct name_pattern pattern;
    name_pattern_of(path, strlen(path), &pattern);
    return pattern.shape;
}

char *name_without_numbers(const char *path, uint32_t mask)
{
    struct name_pattern pattern;
    name_pattern_of(path, strlen(path), &pattern);
    struct buffer name = {0};
    int next = 0;
    for (size_t at = 0; path[at];) {
        at += version_suffix(path + at);
        bool is_number = next < pattern.count && pattern.numbers[next].start == at;
        size_t size = is_number ? pattern.numbers[next].length : 1;
        if (is_number && (mask >> next & 1 || pattern.numbers[next].is_time))
            buffer_add(&name, "N", 1);
        else
            buffer_add(&name, path + at, size);
        at += size;
        next += is_number;
    }
    return buffer_take(&name);
}
