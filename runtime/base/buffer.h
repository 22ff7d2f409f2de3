/* A growable run of bytes, always followed by a NUL so that it doubles as a string builder. */
#pragma once
#include "runtime/base/alloc.h"

struct buffer {
    char *data; /* NULL until something is added */
    size_t size, capacity;
};

/* Adds `size` uninitialised bytes and gives their address. */
NEVER_NULL void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

NEVER_NULL const char *buffer_text(const struct buffer *buffer);
/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
