/* One file of the folder, read through a fixed window, so that memory does not grow with it. */
#pragma once
#include <jansson.h>

#include "runtime/base/buffer.h"
#include "sim/formats/folder.h"

#define SOURCE_WINDOW_BYTES ((size_t)128 << 10)

struct source;
/* Makes the bytes of a source that are stored compressed. */
struct decoder {
    int (*fill)(struct source *source, uint64_t offset, struct error *error); /* the window */
    void (*release)(struct decoder *decoder);
};

struct source {
    struct folder *folder;
    char *resolved;
    int fd;
    uint64_t size;
    bool streaming;
    uint8_t *window;
    uint64_t window_at;
    size_t window_size;
    const uint8_t *memory;   /* all of its bytes, if it is not a file */
    struct source *whole;    /* the source that it is a range of, or NULL */
    uint64_t base;           /* where that range starts in the file */
    struct decoder *decoder; /* or NULL; the source owns it */
};

/* Refuses all but a regular file inside the folder. */
int source_open(struct source *source, struct folder *folder, const char *path,
                struct error *error);
/* Bytes that were decompressed from `origin`, to be read as a file is. It takes the buffer over. */
void source_in_memory(struct source *source, const struct source *origin, struct buffer *bytes);
/* These two borrow their bytes, and need no closing. A range counts offsets from its own start. */
struct source source_of_bytes(const void *data, size_t size);
struct source source_range(struct source *whole, uint64_t offset, uint64_t size);
void source_close(struct source *source);
/* Announces that the rest will be read from front to back. One source at a time may. */
void source_stream(struct source *source);
/* Announces a short read at `offset`, apart from the stream. */
void source_announce(struct source *source, uint64_t offset);
/* Reads a window's worth before `end`, so that looking there does not move the stream on. */
int source_hold_before(struct source *source, uint64_t end, struct error *error);

/* Whether the file could be opened. */
int source_check(struct folder *folder, const char *path, struct error *error);
/* Its first bytes, to tell its kind. If it is shorter than `size`, the rest are left alone. */
int source_peek(struct folder *folder, const char *path, void *start, size_t size);

/* The whole of a file that is at most `limit` bytes long. */
int source_slurp(struct folder *folder, const char *path, size_t limit, struct buffer *out,
                 struct error *error);

/* A file that holds JSON, which the caller releases; `out` may be NULL. Numbers are reals. */
int source_load_json(struct folder *folder, const char *path, json_t **out, struct error *error);

/* A run of the file. Going past `end` is READ_CORRUPT; past the file's end, READ_TRUNCATED. */
struct span {
    struct source *source;
    uint64_t at, end;
    struct error *error;
};

struct span span_at(struct source *source, uint64_t offset, uint64_t size, struct error *error);
/* Takes the next `size` bytes as a span of their own. `part` may be NULL, to skip them. */
int span_take(struct span *span, uint64_t size, struct span *part);
/* Takes some bytes, at least one, without copying. They hold until the source is next read. */
int span_view(struct span *span, const uint8_t **data, size_t *size);
int span_read(struct span *span, void *out, size_t size);
/* Appends the rest, which must be at most `limit` bytes, to `out`. */
int span_read_rest(struct span *span, size_t limit, struct buffer *out);
/* Little-endian, of `width` bytes up to 8. */
int span_number(struct span *span, size_t width, uint64_t *number);
int span_varint(struct span *span, uint64_t *number);

uint64_t little_endian(const void *data, size_t width);

/* Returns at once from the calling function if `call` fails, keeping its enum read_result. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int tried = (call);                                                                        \
        if (tried < 0)                                                                             \
            return tried;                                                                          \
    } while (0)
