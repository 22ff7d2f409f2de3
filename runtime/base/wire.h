/* Serialises messages within one host. Items are padded, so a reader can use them in place. */
#pragma once
#include <stdint.h>

#include "runtime/base/buffer.h"

static inline size_t wire_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline void wire_put(struct buffer *out, const void *data, size_t size)
{
    char *place = buffer_extend(out, wire_padded(size));
    if (size > 0)
        memcpy(place, data, size);
    memset(place + size, 0, wire_padded(size) - size);
}

static inline void wire_put_number(struct buffer *out, int64_t number)
{
    wire_put(out, &number, sizeof number);
}

static inline void wire_put_text(struct buffer *out, const char *text)
{
    wire_put(out, text, strlen(text) + 1);
}

/* Each of these advances the cursor. */
static inline const void *wire_take(const char **cursor, size_t size)
{
    const char *data = *cursor;
    *cursor += wire_padded(size);
    return data;
}

static inline int64_t wire_take_number(const char **cursor)
{
    return *(const int64_t *)wire_take(cursor, sizeof(int64_t));
}

static inline const char *wire_take_text(const char **cursor)
{
    return wire_take(cursor, strlen(*cursor) + 1);
}
