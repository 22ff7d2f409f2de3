/* A growable run of bytes, always followed by a NUL so that it doubles as a string builder. */
#pragma once
#include "runtime/base/alloc.h"

struct buffer {
    char *data; /* NULL until something is added */
    size_t size, capacity;
};

/* For buffer_extend: gives the data, moved to where `size` more bytes fit. */
NEVER_NULL char *buffer_grow(struct buffer *buffer, size_t size);

/* Adds `size` uninitialised bytes and gives their address. */
NEVER_NULL static inline void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->size + size >= buffer->capacity)
        buffer->data = buffer_grow(buffer, size);
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

NEVER_NULL const char *buffer_text(const struct buffer *buffer);
/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
