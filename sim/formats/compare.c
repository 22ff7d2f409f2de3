/* A tensor's digest is the sum, over its elements, of a hash of the element's bits and its place in
 * the whole tensor. Pieces can so be read in any order, one at a time, and never put together. */
#include <sys/param.h>

#include "runtime/base/rng.h"
#include "sim/formats/format.h"

#define BATCH_BYTES 4096 /* a multiple of every element's width */

static uint64_t hash_word(uint64_t place, uint64_t bits)
{
    uint64_t state = rng_next(&place) ^ bits;
    return rng_next(&state);
}

static int digest_run(void *digest, struct element_run *run)
{
    size_t word = run->width > 8 ? 8 : run->width;
    uint64_t place = run->first * (run->width / word), sum = 0;
    while (run->bytes.at < run->bytes.end) {
        uint8_t batch[BATCH_BYTES + 8] = {0};
        size_t size = MIN(run->bytes.end - run->bytes.at, BATCH_BYTES);
        TRY(span_read(&run->bytes, batch, size));
        for (size_t at = 0; at < size; at += word) {
            uint64_t bits;
            memcpy(&bits, batch + at, 8);
            sum += hash_word(place++, bits << (64 - 8 * word));
        }
    }
    *(uint64_t *)digest += run->keyed ? hash_word(run->key, sum) : sum;
    return 0;
}

struct piece_stream {
    struct span bytes; /* those not visited yet */
    run_visitor *visit;
    void *context;
};

static int visit_next(struct piece_stream *stream, uint64_t count, struct element_run run)
{
    TRY(span_take(&stream->bytes, count * run.width, &run.bytes));
    return stream->visit(stream->context, &run);
}

/* The slice is contiguous in the whole tensor from its last partial dimension on. */
static int stream_slice(struct piece_stream *stream, const dimensions *shape,
                        const struct part_piece *piece, uint64_t count, size_t width)
{
    const int64_t *extent = piece->extent.items;
    size_t inner = shape->count - 1;
    uint64_t run = extent[inner];
    while (inner > 0 && extent[inner] == shape->items[inner])
        run *= extent[--inner];
    for (uint64_t done = 0; done < count; done += run) {
        uint64_t first = 0, stride = 1, rest = done;
        for (size_t i = shape->count; i-- > 0; stride *= shape->items[i]) {
            first += (piece->start.items[i] + rest % extent[i]) * stride;
            rest /= extent[i];
        }
        TRY(visit_next(stream, run, (struct element_run){.width = width, .first = first}));
    }
    return 0;
}

/* A row's place is its id. Ids are read in batches, as they lie elsewhere in the file. */
static int stream_rows(struct piece_stream *stream, const struct part_piece *piece,
                       uint64_t columns)
{
    uint64_t rows = piece->size / (4 * columns);
    struct span id_bytes =
        span_at(stream->bytes.source, piece->ids_offset, rows * 8, stream->bytes.error);
    while (rows > 0) {
        uint64_t ids[BATCH_BYTES];
        size_t count = rows < COUNT_OF(ids) ? rows : COUNT_OF(ids);
        TRY(span_read(&id_bytes, ids, count * 8));
        for (size_t i = 0; i < count; i++)
            TRY(visit_next(stream, columns,
                           (struct element_run){.width = 4, .keyed = true, .key = ids[i]}));
        rows -= count;
    }
    return 0;
}

static int stream_piece(struct piece_stream *stream, const struct part *tensor,
                        const struct part_piece *piece)
{
    const dimensions *shape = piece->extent.count ? &piece->extent : &tensor->shape;
    uint64_t count;
    if (count_elements(shape->items, shape->count, &count) < 0 || !count || !piece->size)
        return 0;
    if (piece->has_ids)
        return stream_rows(stream, piece, count / shape->items[0]);
    uint64_t width = piece->size / count;
    bool plain =
        !tensor->opaque && piece->size % count == 0 && width <= 16 && !(width & (width - 1));
    if (plain && piece->extent.count)
        return stream_slice(stream, &tensor->shape, piece, count, width);
    if (plain)
        return visit_next(stream, count, (struct element_run){.width = width});
    /* Strings and packed types are compared as stored, slice by slice. */
    struct element_run stored = {.width = 1, .keyed = piece->start.count > 0};
    VEC_EACH (start, &piece->start)
        stored.key = hash_word(*start, stored.key);
    return visit_next(stream, piece->size, stored);
}

int part_stream(struct folder *folder, const struct part *part, run_visitor *visit, void *context,
                struct error *error)
{
    VEC_EACH (piece, &part->pieces) {
        struct source source;
        struct piece_stream stream = {span_at(&source, piece->offset, piece->size, error), visit,
                                      context};
        int result = source_open(&source, folder, piece->file, error);
        if (result == 0)
            result = stream_piece(&stream, part, piece);
        source_close(&source);
        if (result < 0)
            return fail_as(error, result, "%s %s", piece->file, error->text);
    }
    return 0;
}

static void add_difference(struct comparison *diff, const struct part *tensor,
                           enum difference_kind kind, char *detail)
{
    *VEC_ADD(&diff->differences) = (struct difference){tensor->name, kind, detail};
}

static void compare_pair(struct comparison *diff, struct folder *folder_a, const struct part *a,
                         struct folder *folder_b, const struct part *b)
{
    char *shape_a = shape_text(&a->shape), *shape_b = shape_text(&b->shape);
    uint64_t digest_a = 0, digest_b = 0;
    struct error error;
    if (strcmp(a->dtype, b->dtype) != 0)
        add_difference(diff, a, DIFFERS_IN_TYPE, xasprintf("%s, then %s", a->dtype, b->dtype));
    else if (strcmp(shape_a, shape_b) != 0)
        add_difference(diff, a, DIFFERS_IN_SHAPE, xasprintf("%s, then %s", shape_a, shape_b));
    else if (part_stream(folder_a, a, digest_run, &digest_a, &error) < 0 ||
             part_stream(folder_b, b, digest_run, &digest_b, &error) < 0)
        add_difference(diff, a, DIFFERS_UNREADABLE, xstrdup(error.text));
    else if (digest_a != digest_b)
        add_difference(diff, a, DIFFERS_IN_VALUES, NULL);
    else
        diff->same++;
    free(shape_a);
    free(shape_b);
}

struct comparison parts_compare(struct folder *first_folder, const part_list *first,
                                struct folder *second_folder, const part_list *second)
{
    struct comparison comparison = {0}, *diff = &comparison;
    const struct part *a = first->items, *b = second->items;
    for (size_t i = 0, j = 0; i < first->count || j < second->count;) {
        bool skip_first = i < first->count && !a[i].pieces.count;
        if (skip_first || (j < second->count && !b[j].pieces.count)) {
            i += skip_first;
            j += !skip_first;
            diff->skipped++;
            continue;
        }
        int order = i == first->count ? 1 : j == second->count ? -1 : strcmp(a[i].name, b[j].name);
        if (order < 0)
            add_difference(diff, &a[i++], DIFFERS_ONLY_IN_FIRST, NULL);
        else if (order > 0)
            add_difference(diff, &b[j++], DIFFERS_ONLY_IN_SECOND, NULL);
        else
            compare_pair(diff, first_folder, &a[i++], second_folder, &b[j++]);
    }
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VEC_EACH (difference, &comparison->differences)
        free(difference->detail);
    VEC_FREE(&comparison->differences);
}
