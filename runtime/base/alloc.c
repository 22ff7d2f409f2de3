#include "runtime/base/alloc.h"

#include "runtime/base/error.h"

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("ckptsim: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(3);
}

static void *checked(void *memory)
{
    if (!memory)
        die("out of memory");
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
    return checked(strndup(text, most));
}

char *xjoin(const char *first, char between, const char *second)
{
    size_t rest = strlen(second) + 1;
    char *text = xmalloc(strlen(first) + 1 + rest);
    char *end = stpcpy(text, first);
    *end = between;
    memcpy(end + 1, second, rest);
    return text;
}

char *xasprintf(const char *format, ...)
{
    return FORMAT_NEW(format);
}
