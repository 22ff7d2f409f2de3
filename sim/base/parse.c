#include "sim/base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <strings.h>

struct unit_suffix {
    const char *name;
    double factor;
};

static const struct unit_suffix no_units[] = {{"", 1}, {0}};
static const struct unit_suffix size_units[] = {
    {"", 1},       {"B", 1},    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
    {"KB", 1e3},   {"MB", 1e6}, {"GB", 1e9},     {"TB", 1e12},    {"K", 0x1p10},   {"M", 0x1p20},
    {"G", 0x1p30}, {0}};
static const struct unit_suffix time_units[] = {
    {"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},    {"s", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {0}};

/* A long double holds every 64-bit integer exactly on x86-64 and arm64. */
static bool scan(const char *text, const struct unit_suffix *units, long double *value)
{
    char digits[64];
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        if (*c == '_' && c > text && isdigit((unsigned char)c[-1]) && isdigit((unsigned char)c[1]))
            continue;
        if (length == sizeof digits - 1 || *c == 'x' || *c == 'X')
            return false;
        digits[length++] = *c;
    }
    digits[length] = '\0';
    char *rest;
    long double number = strtold(digits, &rest);
    if (rest == digits || !isfinite((double)number))
        return false;
    rest += strspn(rest, " ");
    for (; units->name; units++) {
        if (strcasecmp(rest, units->name) == 0) {
            *value = number * units->factor;
            return true;
        }
    }
    return false;
}

static int to_integer(const char *text, long double number, int64_t *value, struct error *error)
{
    if (fabsl(number) >= 0x1p63L)
        return fail(error, "'%s' is too large", text);
    *value = llroundl(number);
    return 0;
}

int parse_integer(const char *text, int64_t *value, struct error *error)
{
    long double number;
    if (!scan(text, no_units, &number) || number != floorl(number))
        return fail(error, "'%s' is not a whole number", text);
    return to_integer(text, number, value, error);
}

int parse_count(const char *text, int64_t least, int64_t most, int64_t *value, struct error *error)
{
    if (parse_integer(text, value, error) < 0)
        return -1;
    if (*value < least || *value > most)
        return fail(error, "%s is not between %" PRId64 " and %" PRId64, text, least, most);
    return 0;
}

int parse_real(const char *text, double *value, struct error *error)
{
    long double number;
    if (!scan(text, no_units, &number))
        return fail(error, "'%s' is not a number", text);
    *value = (double)number;
    return 0;
}

int parse_size(const char *text, int64_t *bytes, struct error *error)
{
    long double number;
    if (!scan(text, size_units, &number) || number < 0)
        return fail(error, "'%s' is not a size such as 4096, 64MiB or 1.5GB", text);
    return to_integer(text, number, bytes, error);
}

int parse_duration(const char *text, int64_t *ns, struct error *error)
{
    long double number;
    if (!scan(text, time_units, &number) || number < 0)
        return fail(error, "'%s' is not a time such as 250ms, 10s, 5m or 2h", text);
    return to_integer(text, number, ns, error);
}

/* `units` ascend. */
static struct short_text in_largest_unit(double value, const struct unit_suffix *units)
{
    while (units[1].name && value >= units[1].factor)
        units++;
    struct short_text out;
    double scaled = value / units->factor;
    snprintf(out.text, sizeof out.text, scaled < 100 ? "%.3g %s" : "%.0f %s", scaled, units->name);
    return out;
}

struct short_text format_size(int64_t bytes)
{
    static const struct unit_suffix units[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                               {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0}};
    return in_largest_unit((double)bytes, units);
}

struct short_text format_duration(int64_t ns)
{
    static const struct unit_suffix units[] = {
        {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}, {0}};
    return in_largest_unit((double)ns, units);
}

/* Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    AUTO_FREE size_t *row = xcalloc(width + 1, sizeof *row);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t changed =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = changed < gap ? changed : gap;
        }
    }
    return row[width];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->word, candidate);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
