#include "runtime/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

char *buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->capacity = buffer->size * 2 + size + 256;
    return xrealloc(buffer->data, buffer->capacity, 1);
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), data, size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    char text[256];
    int length = vsnprintf(text, sizeof text, format, args);
    if (length > 0 && (size_t)length < sizeof text)
        buffer_add(buffer, text, length);
    else if (length > 0)
        vsnprintf(buffer_extend(buffer, length), (size_t)length + 1, format, again);
    va_end(again);
    va_end(args);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer_take(buffer));
}
