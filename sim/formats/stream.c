/* Visits a part's elements where they lie, and tells each one's place in the whole tensor. */
#include "runtime/base/rng.h"
#include "sim/base/digest_map.h"
#include "sim/base/text.h"
#include "sim/formats/elements.h"

struct element_stream {
    struct span bytes; /* all of the piece */
    bool big_endian;
    run_visitor *visit;
    void *context;
};

/* `at` counts elements from the piece's start. */
static int visit_run(struct element_stream *stream, uint64_t at, uint64_t count,
                     struct element_run run)
{
    struct span rest = stream->bytes;
    uint64_t skipped, size;
    if (__builtin_mul_overflow(at, run.width, &skipped) ||
        __builtin_mul_overflow(count, run.width, &size))
        return fail(rest.error, "has a tensor that overruns its place");
    TRY(span_take(&rest, skipped, NULL));
    TRY(span_take(&rest, size, &run.bytes));
    run.big_endian = stream->big_endian;
    return stream->visit(stream->context, &run);
}

/* One dimension of a piece: how far a step along it moves in the file, and in the whole tensor. */
struct piece_axis {
    uint64_t extent, stored, whole;
};

static int compare_axes(const void *left, const void *right)
{
    const struct piece_axis *a = left, *b = right;
    return (a->stored > b->stored) - (a->stored < b->stored);
}

/* Goes through the file from front to back, in runs as long as the strides allow. */
static int stream_slice(struct element_stream *stream, const dimensions *shape,
                        const struct part_piece *piece, uint64_t count, size_t width)
{
    struct piece_axis axes[MAX_DIMENSIONS];
    size_t rank = 0, outer = 0;
    uint64_t origin = 0, stored = 1, whole = 1, length = 1;
    for (size_t i = shape->count; i-- > 0; whole *= shape->items[i]) {
        uint64_t extent = (piece->extent.count ? &piece->extent : shape)->items[i];
        origin += piece->start.count ? piece->start.items[i] * whole : 0;
        if (extent > 1)
            axes[rank++] = (struct piece_axis){
                extent, piece->strides.count ? (uint64_t)piece->strides.items[i] : stored, whole};
        stored *= extent;
    }
    qsort(axes, rank, sizeof *axes, compare_axes);
    uint64_t step = rank ? axes[0].whole : 1;
    while (outer < rank && axes[outer].stored == length && axes[outer].whole == length * step)
        length *= axes[outer++].extent;
    for (uint64_t run = 0; run < count / length; run++) {
        uint64_t at = 0, first = origin, rest = run;
        for (size_t i = outer; i < rank; rest /= axes[i++].extent) {
            at += rest % axes[i].extent * axes[i].stored;
            first += rest % axes[i].extent * axes[i].whole;
        }
        TRY(visit_run(stream, at, length,
                      (struct element_run){.width = width, .first = first, .step = step}));
    }
    return 0;
}

/* A row's place is its id. Ids are read in batches, as they lie elsewhere in the file. */
static int stream_rows(struct element_stream *stream, const struct part_piece *piece,
                       uint64_t columns, size_t width)
{
    uint64_t rows = piece->size / width / columns;
    struct span id_bytes =
        span_at(stream->bytes.source, piece->ids_offset, rows * 8, stream->bytes.error);
    for (uint64_t row = 0; row < rows;) {
        uint64_t ids[BATCH_BYTES];
        size_t count = rows - row < COUNT_OF(ids) ? rows - row : COUNT_OF(ids);
        TRY(span_read(&id_bytes, ids, count * 8));
        for (size_t i = 0; i < count; i++) {
            struct element_run run = {.width = width, .step = 1, .keyed = true, .key = ids[i]};
            TRY(visit_run(stream, row++ * columns, columns, run));
        }
    }
    return 0;
}

static bool fits_rank(const dimensions *list, const struct part *tensor)
{
    return !list->count || list->count == tensor->shape.count;
}

static int stream_elements(struct element_stream *stream, const struct part *tensor,
                           const struct part_piece *piece)
{
    const dimensions *shape = piece->extent.count ? &piece->extent : &tensor->shape;
    const struct element_type *type = element_type_of(tensor);
    uint64_t count, size = stream->bytes.end - stream->bytes.at;
    if (count_elements(shape->items, shape->count, &count) < 0 ||
        !fits_rank(&piece->start, tensor) || !fits_rank(&piece->extent, tensor) ||
        !fits_rank(&piece->strides, tensor))
        return fail(stream->bytes.error, "gives '%s' an impossible shape", tensor->name);
    if (!count)
        return 0;
    uint64_t width = type ? type->width * type->numbers : size / count;
    if (type && piece->has_ids && shape->count)
        return stream_rows(stream, piece, count / shape->items[0], width);
    if (!type && !tensor->opaque && starts_with(tensor->dtype, "F8_"))
        return stream_slice(stream, &tensor->shape, piece, count, 1);
    if (type || (!tensor->opaque && !piece->strides.count && size % count == 0 && width &&
                 width <= 16 && !(width & (width - 1))))
        return stream_slice(stream, &tensor->shape, piece, count, width);
    /* Strings and packed types are compared as stored, slice by slice. */
    struct element_run stored = {.width = 1, .step = 1};
    VEC_EACH (start, &piece->start)
        stored.key = rng_derive(*start, stored.key);
    VEC_EACH (stride, &piece->strides)
        stored.key = rng_derive(*stride, stored.key);
    stored.keyed = piece->start.count || piece->strides.count;
    return visit_run(stream, 0, size, stored);
}

int piece_stream(struct folder *folder, const struct part *part, const struct part_piece *piece,
                 run_visitor *visit, void *context, struct error *error)
{
    struct source source = source_of_bytes(piece->held, piece->size);
    struct element_stream stream = {span_at(&source, 0, piece->size, error), piece->big_endian,
                                    visit, context};
    struct buffer decoded = {0};
    int result = 0;
    if (piece->stream) {
        result = piece->stream(folder, part, piece, visit, context, error);
    } else if (piece->decode) {
        result = piece->decode(folder, piece, &decoded, error);
        source = source_of_bytes(buffer_text(&decoded), decoded.size);
        stream.bytes.end = decoded.size;
    } else if (!piece->held) {
        result = source_open(&source, folder, piece->file, error);
        stream.bytes = span_at(&source, piece->offset, piece->size, error);
    }
    if (result == 0 && !piece->stream)
        result = stream_elements(&stream, part, piece);
    source_close(&source);
    buffer_free(&decoded);
    if (result < 0)
        return fail_as(error, result, "%s %s", piece->file ? piece->file : part->name, error->text);
    return 0;
}

/* Passes on the rows that no newer piece has. It remembers only the ids of deltas, which are few.
 */
struct row_filter {
    run_visitor *visit;
    void *context;
    struct digest_map ages; /* by id */
    size_t age, oldest;
};

static int visit_unless_replaced(void *context, struct element_run *run)
{
    struct row_filter *filter = context;
    const size_t *age = digest_map_find(&filter->ages, run->key);
    if (age && *age < filter->age)
        return 0;
    if (filter->age < filter->oldest)
        digest_map_put(&filter->ages, run->key, filter->age);
    return filter->visit(filter->context, run);
}

int part_stream(struct folder *folder, const struct part *part, run_visitor *visit, void *context,
                struct error *error)
{
    size_t count = part->pieces.count;
    struct row_filter filter = {visit, context,
                                .oldest = count ? part->pieces.items[count - 1].age : 0};
    int result = 0;
    for (size_t i = 0; result >= 0 && i < count; i++) {
        const struct part_piece *piece = &part->pieces.items[i];
        filter.age = piece->age;
        result = filter.oldest
                     ? piece_stream(folder, part, piece, visit_unless_replaced, &filter, error)
                     : piece_stream(folder, part, piece, visit, context, error);
    }
    digest_map_free(&filter.ages);
    return result;
}

static int count_row(void *context, struct element_run *run)
{
    (void)run;
    ++*(int64_t *)context;
    return 0;
}

int part_add_older_rows(struct folder *folder, struct part *table, const struct part *older,
                        struct error *error)
{
    if (!older->is_table || table->shape.count != 2 || older->shape.count != 2 ||
        table->shape.items[1] != older->shape.items[1] || strcmp(table->dtype, older->dtype) != 0)
        return fail(error, "its table %s has another shape or type", table->name);
    VEC_EACH (piece, &older->pieces)
        VEC_PUSH(&table->pieces, {xstrdup(piece->file), piece->offset, piece->size, .has_ids = true,
                                  .ids_offset = piece->ids_offset, .age = piece->age + 1});
    table->shape.items[0] += older->shape.items[0]; /* streaming needs a bound */
    int64_t rows = 0;
    TRY(part_stream(folder, table, count_row, &rows, error));
    table->shape.items[0] = rows;
    return 0;
}
