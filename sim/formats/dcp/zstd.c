/* Frames are decoded into the source's window, which only moves forward. A read behind it starts
 * again from the first frame. */
#include "sim/formats/dcp/zstd.h"

#include "sim/formats/zstd_context.h"

#define WINDOW_BYTES ((size_t)1 << 20)
#define KEPT_BYTES ((size_t)128 << 10)    /* a zip is read backwards from its end for a while */
#define MAX_PIECE_BYTES ((size_t)2 << 30) /* a piece is decoded whole for comparing */

struct zstd_decoder {
    struct decoder decoder;
    ZSTD_DCtx *context;
    struct span stored;
    uint64_t consumed;
    bool in_frame;
};

static bool has_ended(const struct zstd_decoder *zstd)
{
    return zstd->consumed == zstd->stored.end - zstd->stored.at && !zstd->in_frame;
}

/* Adds some bytes to the window, or takes some of the input. */
static int advance(struct source *source, struct zstd_decoder *zstd, struct error *error)
{
    if (source->window_size == WINDOW_BYTES) {
        memmove(source->window, source->window + WINDOW_BYTES - KEPT_BYTES, KEPT_BYTES);
        source->window_at += WINDOW_BYTES - KEPT_BYTES;
        source->window_size = KEPT_BYTES;
    }
    struct span rest = {zstd->stored.source, zstd->stored.at + zstd->consumed, zstd->stored.end,
                        error};
    ZSTD_inBuffer in = {0};
    ZSTD_outBuffer out = {source->window, WINDOW_BYTES, source->window_size};
    if (rest.at < rest.end)
        TRY(span_view(&rest, (const uint8_t **)&in.src, &in.size));
    size_t status = ZSTD_decompressStream(zstd->context, &out, &in);
    if (zstd_needs_too_much(status))
        return fail_as(error, READ_UNCHECKED, "needs too much memory to decompress");
    if (ZSTD_isError(status) || (!in.pos && out.pos == source->window_size))
        return fail(error, "does not decompress");
    zstd->consumed += in.pos;
    zstd->in_frame = status != 0;
    source->window_size = out.pos;
    return 0;
}

static int fill(struct source *source, uint64_t offset, struct error *error)
{
    struct zstd_decoder *zstd = (struct zstd_decoder *)source->decoder;
    if (offset < source->window_at) {
        ZSTD_DCtx_reset(zstd->context, ZSTD_reset_session_only);
        zstd->consumed = source->window_at = source->window_size = 0;
    }
    while (offset - source->window_at >= source->window_size)
        TRY(advance(source, zstd, error));
    return 0;
}

static void release(struct decoder *decoder)
{
    ZSTD_freeDCtx(((struct zstd_decoder *)decoder)->context);
    free(decoder);
}

static struct zstd_decoder *start_decoding(struct source *source, struct span stored)
{
    struct zstd_decoder *zstd = xmalloc(sizeof *zstd);
    *zstd = (struct zstd_decoder){{fill, release}, zstd_context_create(), stored};
    *source = (struct source){.folder = stored.source->folder,
                              .resolved = xstrdup(stored.source->resolved),
                              .fd = -1,
                              .window = xmalloc(WINDOW_BYTES),
                              .decoder = &zstd->decoder};
    return zstd;
}

int zstd_source_open(struct source *source, struct span stored)
{
    struct zstd_decoder *zstd = start_decoding(source, stored);
    /* A streaming writer states no size. */
    while (!has_ended(zstd))
        TRY(advance(source, zstd, stored.error));
    source->size = source->window_at + source->window_size;
    return 0;
}

struct stored_frames {
    uint64_t offset, size;
};

static int decode_piece(struct folder *folder, const struct part_piece *piece, struct buffer *out,
                        struct error *error)
{
    const struct stored_frames *frames = piece->context;
    struct source file, plain = {.fd = -1};
    if (piece->size > MAX_PIECE_BYTES)
        return fail_as(error, READ_UNCHECKED,
                       "has a compressed chunk that is too large to compare");
    TRY(source_open(&file, folder, piece->file, error));
    start_decoding(&plain, span_at(&file, frames->offset, frames->size, error));
    plain.size = piece->offset + piece->size;
    struct span bytes = span_at(&plain, piece->offset, piece->size, error);
    int result = span_read_rest(&bytes, MAX_PIECE_BYTES, out);
    source_close(&plain);
    source_close(&file);
    return result;
}

void zstd_adopt_piece(struct part_piece *piece, uint64_t stored_offset, uint64_t stored_size)
{
    struct stored_frames frames = {stored_offset, stored_size};
    piece->decode = decode_piece;
    piece->context = xmemdup(&frames, sizeof frames);
}
