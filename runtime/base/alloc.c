#include "runtime/base/alloc.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"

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
    return checked(heap_malloc(size ? size : 1));
}

static size_t bytes_for(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        die("out of memory");
    return bytes ? bytes : 1;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(heap_calloc(bytes_for(count, size)));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return checked(heap_realloc(old, bytes_for(count, size)));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return xmemdup(text, strlen(text) + 1);
}

char *xstrndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = xmalloc(length + 1);
    *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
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
    /* Most texts fit at the first try. */
    for (size_t room = 112;;) {
        char *text = xmalloc(room);
        va_list args;
        va_start(args, format);
        int length = vsnprintf(text, room, format, args);
        va_end(args);
        if (length < 0)
            die("out of memory");
        if ((size_t)length < room)
            return text;
        free(text);
        room = (size_t)length + 1;
    }
}
