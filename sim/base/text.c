#include "sim/base/text.h"

#include "sim/base/encode.h"

#define MAX_DIGITS 18

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

bool path_escapes(const char *path)
{
    return *path == '/' || strcmp(path, "..") == 0 || starts_with(path, "../") ||
           ends_with(path, "/..") || strstr(path, "/../");
}

int64_t take_number(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    int64_t number = digits && digits <= MAX_DIGITS ? strtoll(*text, NULL, 10) : -1;
    *text += digits;
    return number;
}

void names_sort_unique(strings *names)
{
    strings_sort(names);
    size_t kept = 0;
    VEC_EACH (name, names) {
        if (kept && strcmp(names->items[kept - 1], *name) == 0)
            free(*name);
        else
            names->items[kept++] = *name;
    }
    names->count = kept;
}

static int compare_name(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

int names_find(const strings *names, const char *name)
{
    if (!names->count)
        return -1;
    char **found = bsearch(name, names->items, names->count, sizeof(char *), compare_name);
    return found ? (int)(found - names->items) : -1;
}

char *printable(const char *text)
{
    struct buffer out = {0};
    AUTO_FREE char *valid = utf8_repair(text);
    for (const unsigned char *at = (const unsigned char *)valid; *at; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) /* U+0080 to U+009F */
            buffer_printf(&out, "\\x%02x", *++at);
        else if (*at < ' ' || *at == 0x7f)
            buffer_printf(&out, "\\x%02x", *at);
        else
            buffer_add(&out, at, 1);
    }
    return buffer_take(&out);
}
