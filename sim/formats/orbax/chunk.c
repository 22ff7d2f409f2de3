/* Decodes a chunk one block at a time, so that memory does not grow with it. */
#include <sys/param.h>

#include "sim/formats/orbax/zarr.h"
#include "sim/formats/zstd_context.h"

#define BLOCK_BYTES ((uint64_t)128 << 10) /* a multiple of every element's width */

struct chunk_decoder {
    struct span stored;
    ZSTD_DCtx *zstd; /* NULL if the chunk is not compressed */
    ZSTD_inBuffer in;
    bool in_frame;
};

/* Fills `out`, unless the chunk ends first. */
static int decode(struct chunk_decoder *decoder, ZSTD_outBuffer *out)
{
    struct span *stored = &decoder->stored;
    if (!decoder->zstd) {
        out->pos = MIN(out->size, stored->end - stored->at);
        return span_read(stored, out->dst, out->pos);
    }
    while (out->pos < out->size) {
        ZSTD_inBuffer *in = &decoder->in;
        if (in->pos == in->size && stored->at < stored->end) {
            const uint8_t *data;
            size_t size;
            TRY(span_view(stored, &data, &size));
            *in = (ZSTD_inBuffer){data, size, 0};
        }
        bool drained = in->pos == in->size;
        if (drained && !decoder->in_frame)
            break;
        size_t before = out->pos, more = ZSTD_decompressStream(decoder->zstd, out, in);
        if (zstd_needs_too_much(more))
            return fail_as(stored->error, READ_UNCHECKED, "needs too much memory to decompress");
        if (ZSTD_isError(more))
            return fail(stored->error, "does not decompress (%s)", ZSTD_getErrorName(more));
        decoder->in_frame = more;
        if (drained && more && out->pos == before)
            return fail_as(stored->error, READ_TRUNCATED, "is cut short");
    }
    return 0;
}

/* The chunk is contiguous in the array from its last partial dimension on. `done` of its elements
 * come before the block. */
static int visit_block(const struct zarr_array *array, const struct zarr_chunk *chunk,
                       uint64_t done, struct span block, run_visitor *visit, void *context)
{
    const int64_t *shape = array->shape.items, *extent = array->chunk_shape.items;
    size_t rank = array->shape.count, inner = rank;
    uint64_t whole_rows = 1;
    while (inner > 0 && extent[inner - 1] == shape[inner - 1])
        whole_rows *= extent[--inner];
    uint64_t stored_run = whole_rows, wanted_run = whole_rows;
    if (inner-- > 0) {
        stored_run *= extent[inner];
        wanted_run *= MIN(extent[inner], shape[inner] - chunk->start.items[inner]);
    }
    while (block.at < block.end) {
        struct element_run run = {.width = array->width, .step = 1};
        uint64_t in_run = done % stored_run, stride = 1, rest = done;
        uint64_t count = MIN((in_run < wanted_run ? wanted_run : stored_run) - in_run,
                             (block.end - block.at) / array->width);
        bool inside = true;
        for (size_t i = rank; i-- > 0; stride *= shape[i]) {
            int64_t at = chunk->start.items[i] + (int64_t)(rest % extent[i]);
            inside &= at < shape[i];
            run.first += at * stride;
            rest /= extent[i];
        }
        TRY(span_take(&block, count * array->width, &run.bytes));
        if (inside)
            TRY(visit(context, &run));
        done += count;
    }
    return 0;
}

/* `block` starts as zeros, which is what a chunk holds if it was not stored. */
static int stream_blocks(struct chunk_decoder *decoder, char *block, const struct zarr_array *array,
                         const struct zarr_chunk *chunk, uint64_t total, run_visitor *visit,
                         void *context)
{
    struct error *error = decoder->stored.error;
    for (uint64_t done = 0; done < total;) {
        ZSTD_outBuffer out = {block, MIN(BLOCK_BYTES, total - done), 0};
        if (chunk->value.file)
            TRY(decode(decoder, &out));
        if (chunk->value.file && out.pos < out.size)
            return fail_as(error, READ_TRUNCATED, "has too few values");
        struct source decoded = source_of_bytes(block, out.size);
        if (visit)
            TRY(visit_block(array, chunk, done / array->width,
                            span_at(&decoded, 0, out.size, error), visit, context));
        done += out.size;
    }
    ZSTD_outBuffer surplus = {block, 1, 0};
    if (chunk->value.file)
        TRY(decode(decoder, &surplus));
    return surplus.pos ? fail(error, "has too many values") : 0;
}

int zarr_stream_chunk(struct folder *folder, const struct zarr_array *array,
                      const struct zarr_chunk *chunk, run_visitor *visit, void *context,
                      struct error *error)
{
    struct source file = {.fd = -1};
    struct chunk_decoder decoder = {.stored.error = error};
    if (chunk->value.file)
        TRY(stored_value_open(folder, &chunk->value, &file, &decoder.stored, error));
    if (array->compressed)
        decoder.zstd = zstd_context_create();
    uint64_t total;
    count_elements(array->chunk_shape.items, array->chunk_shape.count, &total);
    total *= array->width;
    char *block = xcalloc(MIN(total, BLOCK_BYTES), 1);
    int result = stream_blocks(&decoder, block, array, chunk, total, visit, context);
    ZSTD_freeDCtx(decoder.zstd);
    free(block);
    source_close(&file);
    return result;
}

/* What a piece must know of its array, as one allocation. */
struct chunk_encoding {
    size_t width;
    bool compressed, stored;
    int64_t chunk_shape[];
};

static int stream_piece(struct folder *folder, const struct part *part,
                        const struct part_piece *piece, run_visitor *visit, void *context,
                        struct error *error)
{
    struct chunk_encoding *encoding = piece->context;
    struct zarr_array array = {
        .width = encoding->width,
        .shape = part->shape,
        .chunk_shape = {.items = encoding->chunk_shape, .count = part->shape.count},
        .compressed = encoding->compressed};
    struct zarr_chunk chunk = {
        {encoding->stored ? piece->file : NULL, piece->offset, piece->size, piece->held},
        piece->start};
    return zarr_stream_chunk(folder, &array, &chunk, visit, context, error);
}

void zarr_add_part(part_list *parts, const char *name, const char *file, struct zarr_array *array)
{
    struct part *tensor = part_add_tensor(parts, name, array->dtype);
    size_t rank = array->shape.count;
    VEC_EACH (size, &array->shape)
        VEC_PUSH(&tensor->shape, *size);
    VEC_EACH (chunk, &array->chunks) {
        struct chunk_encoding *encoding = xmalloc(sizeof *encoding + rank * sizeof(int64_t));
        encoding->width = array->width;
        encoding->compressed = array->compressed;
        encoding->stored = chunk->value.file;
        struct part_piece piece = {.file = encoding->stored ? chunk->value.file : xstrdup(file),
                                   .offset = chunk->value.offset,
                                   .size = chunk->value.size,
                                   .held = chunk->value.in_index,
                                   .start = chunk->start,
                                   .stream = stream_piece,
                                   .context = encoding};
        for (size_t i = 0; i < rank; i++) {
            encoding->chunk_shape[i] = array->chunk_shape.items[i];
            VEC_PUSH(&piece.extent,
                     MIN(encoding->chunk_shape[i], array->shape.items[i] - piece.start.items[i]));
        }
        VEC_PUSH(&tensor->pieces, piece);
    }
    array->chunks.count = 0;
}
