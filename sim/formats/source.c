#include "sim/formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "sim/base/parse.h"
#include "sim/base/text.h"
#include "sim/formats/readahead.h"

#define WORTH_STREAMING_BYTES (4 << 20)
#define MAX_JSON_BYTES (64 << 20)

/* In case a pipe or a link takes the file's place after it was looked at. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

int source_open(struct source *source, struct folder *folder, const char *path, struct error *error)
{
    *source = (struct source){.folder = folder, .fd = -1, .resolved = folder_resolve(folder, path)};
    folder_note_opened(folder, path);
    struct stat status = {0};
    int result = 0;
    if (!source->resolved || stat(source->resolved, &status) < 0 ||
        (S_ISREG(status.st_mode) && (source->fd = open(source->resolved, OPEN_FLAGS)) < 0))
        result = folder_explain(errno, error);
    else if (!S_ISREG(status.st_mode))
        result = fail_as(error, READ_UNCHECKED, "is not a regular file");
    if (result < 0)
        source_close(source);
    source->size = status.st_size;
    return result;
}

void source_in_memory(struct source *source, const struct source *origin, struct buffer *bytes)
{
    *source = (struct source){.folder = origin->folder,
                              .resolved = xstrdup(origin->resolved),
                              .fd = -1,
                              .size = bytes->size,
                              .window = (uint8_t *)bytes->data,
                              .window_size = bytes->size};
    *bytes = (struct buffer){0};
}

struct source source_of_bytes(const void *data, size_t size)
{
    return (struct source){.fd = -1, .size = size, .memory = data};
}

struct source source_range(struct source *whole, uint64_t offset, uint64_t size)
{
    offset = offset < whole->size ? offset : whole->size;
    size = size < whole->size - offset ? size : whole->size - offset;
    if (whole->memory)
        return source_of_bytes(whole->memory + offset, size);
    return (struct source){whole->folder, .fd = -1, .size = size,
                           .whole = whole->whole ? whole->whole : whole,
                           .base = whole->base + offset};
}

void source_close(struct source *source)
{
    if (source->streaming)
        readahead_stop(source->folder->readahead);
    if (source->fd >= 0)
        close(source->fd);
    if (source->decoder)
        source->decoder->release(source->decoder);
    free(source->resolved);
    free(source->window);
    *source = (struct source){.fd = -1};
}

void source_stream(struct source *source)
{
    struct folder *folder = source->folder;
    if (source->size < WORTH_STREAMING_BYTES || source->fd < 0 || source->streaming)
        return;
    if (!folder->readahead && !(folder->readahead = readahead_new()))
        return;
    int fd = open(source->resolved, (OPEN_FLAGS & ~O_NONBLOCK) | O_DIRECT);
    source->streaming = fd >= 0;
    if (source->streaming)
        readahead_start(folder->readahead, fd, source->size);
}

int source_check(struct folder *folder, const char *path, struct error *error)
{
    struct source source;
    TRY(source_open(&source, folder, path, error));
    source_close(&source);
    return 0;
}

int source_peek(struct folder *folder, const char *path, void *start, size_t size)
{
    struct source source;
    struct error ignored; /* examining the file reports it */
    TRY(source_open(&source, folder, path, &ignored));
    ssize_t got = TEMP_FAILURE_RETRY(pread(source.fd, start, size, 0));
    source_close(&source);
    return got < 0 ? -1 : 0;
}

int source_slurp(struct folder *folder, const char *path, size_t limit, struct buffer *out,
                 struct error *error)
{
    struct source source;
    TRY(source_open(&source, folder, path, error));
    struct span all = span_at(&source, 0, source.size, error);
    int result = span_read_rest(&all, limit, out);
    source_close(&source);
    return result;
}

/* Python writes NaN and Infinity, as in the log of a run that diverged; JSON has neither. */
static void zero_non_finite(struct buffer *text)
{
    bool quoted = false;
    for (char *at = text->data; at < text->data + text->size; at++) {
        size_t length = quoted                        ? 0
                        : starts_with(at, "NaN")      ? 3
                        : starts_with(at, "Infinity") ? 8
                                                      : 0;
        if (length) {
            memset(at, ' ', length);
            *at = '0';
        }
        quoted ^= *at == '"';
        at += quoted && *at == '\\';
    }
}

int source_load_json(struct folder *folder, const char *path, json_t **out, struct error *error)
{
    struct buffer text = {0};
    json_error_t cause;
    json_t *object = NULL;
    int result = source_slurp(folder, path, MAX_JSON_BYTES, &text, error);
    if (result == 0) {
        zero_non_finite(&text);
        object = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &cause);
        if (!text.size)
            result = fail_as(error, READ_TRUNCATED, "is empty");
        else if (!object && (size_t)cause.position >= text.size)
            result = fail_as(error, READ_TRUNCATED, "is cut short in line %d", cause.line);
        else if (!object)
            result = fail(error, "is not JSON: line %d: %s", cause.line, cause.text);
    }
    if (out)
        *out = json_incref(object);
    json_decref(object);
    buffer_free(&text);
    return result;
}

static int fill_window(struct source *source, uint64_t offset, struct error *error)
{
    if (source->decoder)
        return source->decoder->fill(source, offset, error);
    size_t capacity = source->size < SOURCE_WINDOW_BYTES ? source->size : SOURCE_WINDOW_BYTES;
    if (!source->window)
        source->window = xmalloc(capacity);
    ssize_t got = TEMP_FAILURE_RETRY(pread(source->fd, source->window, capacity, offset));
    source->window_at = offset;
    source->window_size = got < 0 ? 0 : got;
    if (got <= 0)
        return fail_as(error, READ_IO_ERROR, "cannot be read at byte %" PRIu64 ": %s", offset,
                       got < 0 ? strerror(errno) : "it shrank meanwhile");
    return 0;
}

void source_announce(struct source *source, uint64_t offset)
{
    (void)posix_fadvise(source->fd, (off_t)offset, SOURCE_WINDOW_BYTES,
                        POSIX_FADV_WILLNEED); /* a hint */
}

int source_hold_before(struct source *source, uint64_t end, struct error *error)
{
    return fill_window(source, end > SOURCE_WINDOW_BYTES ? end - SOURCE_WINDOW_BYTES : 0, error);
}

struct span span_at(struct source *source, uint64_t offset, uint64_t size, struct error *error)
{
    uint64_t end = size > UINT64_MAX - offset ? UINT64_MAX : offset + size;
    return (struct span){source, offset, end, error};
}

static int need(const struct span *span, uint64_t size)
{
    uint64_t file_size = span->source->size;
    if (size > span->end - span->at && span->end != file_size)
        return fail(span->error, "has a record at byte %" PRIu64 " that overruns its place",
                    span->at);
    if (span->at <= file_size && size <= file_size - span->at)
        return 0;
    if (!file_size)
        return fail_as(span->error, READ_TRUNCATED, "is empty");
    return fail_as(span->error, READ_TRUNCATED,
                   "is cut short: it has %" PRIu64 " bytes, but %" PRIu64
                   " should follow byte %" PRIu64,
                   file_size, size, span->at);
}

int span_take(struct span *span, uint64_t size, struct span *part)
{
    TRY(need(span, size));
    if (part)
        *part = span_at(span->source, span->at, size, span->error);
    span->at += size;
    return 0;
}

int span_view(struct span *span, const uint8_t **data, size_t *size)
{
    struct source *source = span->source;
    TRY(need(span, 1));
    uint64_t left = (span->end < source->size ? span->end : source->size) - span->at;
    if (source->memory) {
        *data = source->memory + span->at;
        span->at += *size = left;
        return 0;
    }
    if (source->whole) {
        struct span outer = span_at(source->whole, source->base + span->at, left, span->error);
        TRY(span_view(&outer, data, size));
        span->at += *size;
        return 0;
    }
    bool held = span->at >= source->window_at && span->at - source->window_at < source->window_size;
    *data = source->streaming && !held ? readahead_view(source->folder->readahead, span->at, size)
                                       : NULL;
    if (!*data) {
        if (!held)
            TRY(fill_window(source, span->at, span->error));
        *data = source->window + (span->at - source->window_at);
        *size = source->window_size - (span->at - source->window_at);
    }
    if (*size > span->end - span->at)
        *size = span->end - span->at;
    folder_count_read(source->folder, source->resolved, *size, (double)span->at / source->size);
    span->at += *size;
    return 0;
}

int span_read(struct span *span, void *out, size_t size)
{
    struct span part;
    TRY(span_take(span, size, &part));
    for (size_t done = 0, got; done < size; done += got) {
        const uint8_t *data;
        TRY(span_view(&part, &data, &got));
        memcpy((char *)out + done, data, got);
    }
    return 0;
}

int span_read_rest(struct span *span, size_t limit, struct buffer *out)
{
    uint64_t size = span->end - span->at;
    TRY(need(span, size));
    if (size > limit)
        return fail_as(span->error, READ_UNCHECKED,
                       "has %" PRIu64 " bytes of metadata at byte %" PRIu64 "; the limit is %s",
                       size, span->at, format_size(limit).text);
    return span_read(span, buffer_extend(out, size), size);
}

uint64_t little_endian(const void *data, size_t width)
{
    uint64_t number = 0;
    while (width-- > 0)
        number = number << 8 | ((const uint8_t *)data)[width];
    return number;
}

int span_number(struct span *span, size_t width, uint64_t *number)
{
    uint8_t bytes[8] = {0};
    TRY(span_read(span, bytes, width));
    *number = little_endian(bytes, width);
    return 0;
}

int span_varint(struct span *span, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte;
        TRY(span_number(span, 1, &byte));
        *number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return 0;
    }
    return fail(span->error, "has an endless number before byte %" PRIu64, span->at);
}
