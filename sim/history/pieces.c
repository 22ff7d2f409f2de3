#include "sim/history/pieces.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/checkpoint/shard_file.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/history/observe.h"

/* A table is hashed in chunks of about this size, so that a large one needs little memory. */
enum { CHUNK_BYTES = 1 << 20 };

/* Fails with ENODATA if another writer has cut the file short meanwhile. */
static int read_at(int fd, int64_t offset, int64_t size, struct buffer *out)
{
    out->size = 0;
    return fs_read_at(fd, buffer_extend(out, size), size, offset);
}

/* Fails with ENODATA if the bytes are no safetensors file. */
static int read_header(int fd, struct safetensors *header)
{
    struct stat info;
    AUTO(buffer_free) struct buffer start = {0};
    struct error ignored;
    int status = vfs_fstat(fd, &info) < 0 ? -1 : read_at(fd, 0, SAFETENSORS_PREFIX, &start);
    if (status == 0) {
        int64_t end = safetensors_header_end(start.data, info.st_size, &ignored);
        status = end < 0 ? 0 : read_at(fd, 0, end, &start);
        if (status == 0 &&
            (end < 0 || safetensors_parse(start.data, info.st_size, header, &ignored) < 0)) {
            errno = ENODATA;
            status = -1;
        }
    }
    return status;
}

static unsigned named_items(const struct safetensors *header)
{
    unsigned items = 0;
    for (const char *at = safetensors_metadata(header, "state"); at && *at;) {
        size_t length = strcspn(at, ",");
        for (size_t bit = 0; bit < COUNT_OF(shard_item_names); bit++)
            if (strlen(shard_item_names[bit]) == length &&
                strncmp(at, shard_item_names[bit], length) == 0)
                items |= 1U << bit;
        at += length + (at[length] == ',');
    }
    return items;
}

/* `ids` is NULL for a dense tensor, which is one row with the id 0. `rows` may be NULL. */
static int hash_rows(int fd, const struct safetensor *values, const struct safetensor *ids,
                     struct stored_piece *piece, struct buffer *rows)
{
    piece->rows = ids ? ids->size / (int64_t)sizeof(int64_t) : 1;
    int64_t width = piece->rows > 0 ? values->size / piece->rows / (int64_t)sizeof(float) : 0;
    int64_t row_bytes = width * (int64_t)sizeof(float);
    int64_t chunk_rows = MAX(1, CHUNK_BYTES / MAX(row_bytes, 1));
    AUTO(buffer_free) struct buffer floats = {0};
    AUTO(buffer_free) struct buffer keys = {0};
    int status = 0;
    for (int64_t first = 0; status == 0 && first < piece->rows; first += chunk_rows) {
        int64_t count = MIN(chunk_rows, piece->rows - first);
        status = read_at(fd, values->offset + first * row_bytes, count * row_bytes, &floats);
        if (status == 0 && ids)
            status = read_at(fd, ids->offset + first * (int64_t)sizeof(int64_t),
                             count * (int64_t)sizeof(int64_t), &keys);
        for (int64_t row = 0; status == 0 && row < count; row++) {
            struct stored_row one = {piece->param, ids ? ((const int64_t *)keys.data)[row] : 0};
            one.digest = observe_row((const float *)floats.data, row, width, one.id);
            piece->digest += one.digest;
            if (ids && rows)
                buffer_add(rows, &one, sizeof one);
        }
    }
    return status;
}

static int add_pieces(int fd, const struct safetensors *header, const struct model *model,
                      struct buffer *out, struct buffer *rows)
{
    AUTO(buffer_free) struct buffer key = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < model->params.count; i++) {
        const struct param *param = &model->params.items[i];
        const struct safetensor *values = safetensors_find(header, param->name);
        const struct safetensor *ids =
            param->table ? safetensors_find(header, shard_key(&key, param->name, "ids")) : NULL;
        struct stored_piece piece = {i};
        if (values && (ids || !param->table) &&
            (status = hash_rows(fd, values, ids, &piece, rows)) == 0)
            buffer_add(out, &piece, sizeof piece);
    }
    return status;
}

static int64_t named_number(const struct safetensors *header, const char *key)
{
    const char *text = safetensors_metadata(header, key);
    return text ? strtoll(text, NULL, 10) : -1;
}

int pieces_decode(int fd, const struct job *job, struct buffer *out)
{
    struct stored_file file = {.parent_sequence = -1};
    buffer_add(out, &file, sizeof file);
    struct safetensors header;
    if (read_header(fd, &header) < 0)
        return errno == ENODATA ? 0 : -1;
    AUTO(buffer_free) struct buffer rows = {0};
    int status =
        add_pieces(fd, &header, &job->model, out, job->checkpoint.full_every > 1 ? &rows : NULL);
    int cause = errno;
    if (status == 0)
        *(struct stored_file *)out->data =
            (struct stored_file){true,
                                 named_items(&header),
                                 (out->size - sizeof file) / sizeof *file.pieces,
                                 named_number(&header, "sequence"),
                                 named_number(&header, "parent_sequence"),
                                 rows.size / sizeof(struct stored_row)};
    if (status == 0 && rows.size > 0)
        buffer_add(out, rows.data, rows.size);
    safetensors_free(&header);
    errno = cause;
    return status < 0 && cause != ENODATA ? -1 : 0;
}
