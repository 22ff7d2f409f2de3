/* A tensor's digest is the sum, over its elements, of a hash of the element's bits and its place in
 * the whole tensor. Pieces can so be read in any order, one at a time, and never put together. */
#include "sim/inspect/diff.h"

#include "runtime/base/rng.h"
#include "sim/inspect/source.h"

#define BATCH_BYTES 4096 /* a multiple of every element's width */

static uint64_t hash_word(uint64_t place, uint64_t bits)
{
    uint64_t state = rng_next(&place) ^ bits;
    return rng_next(&state);
}

/* `count` consecutive elements, of which the first has the number `first`. */
static int digest_run(struct span *bytes, uint64_t first, uint64_t count, size_t width,
                      uint64_t *digest)
{
    size_t word = width > 8 ? 8 : width;
    uint64_t place = first * (width / word), sum = 0;
    for (uint64_t left = count * width; left > 0;) {
        uint8_t batch[BATCH_BYTES + 8] = {0};
        size_t size = left < BATCH_BYTES ? left : BATCH_BYTES;
        TRY(span_read(bytes, batch, size));
        for (size_t at = 0; at < size; at += word) {
            uint64_t bits;
            memcpy(&bits, batch + at, 8);
            sum += hash_word(place++, bits << (64 - 8 * word));
        }
        left -= size;
    }
    *digest += sum;
    return 0;
}

/* The slice is contiguous in the whole tensor from its last partial dimension on. */
static int digest_slice(struct span *bytes, const dimensions *shape,
                        const struct tensor_piece *piece, uint64_t count, size_t width,
                        uint64_t *digest)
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
        TRY(digest_run(bytes, first, run, width, digest));
    }
    return 0;
}

/* A row's place is its id. Ids are read in batches, as they lie elsewhere in the file. */
static int digest_rows(struct span *bytes, const struct tensor_piece *piece, uint64_t row_bytes,
                       uint64_t *digest)
{
    uint64_t rows = piece->size / row_bytes;
    struct span id_bytes = span_at(bytes->source, piece->ids_offset, rows * 8, bytes->error);
    while (rows > 0) {
        uint64_t ids[BATCH_BYTES];
        size_t count = rows < COUNT_OF(ids) ? rows : COUNT_OF(ids);
        TRY(span_read(&id_bytes, ids, count * 8));
        for (size_t i = 0; i < count; i++) {
            uint64_t row = 0;
            TRY(digest_run(bytes, 0, row_bytes / 4, 4, &row));
            *digest += hash_word(ids[i], row);
        }
        rows -= count;
    }
    return 0;
}

static int digest_piece(struct source *source, const struct found_tensor *tensor,
                        const struct tensor_piece *piece, uint64_t *digest, struct error *error)
{
    struct span bytes = span_at(source, piece->offset, piece->size, error);
    const dimensions *shape = piece->extent.count ? &piece->extent : &tensor->shape;
    uint64_t count;
    if (count_elements(shape->items, shape->count, &count) < 0 || !count || !piece->size)
        return 0;
    if (piece->has_ids)
        return digest_rows(&bytes, piece, 4 * (count / shape->items[0]), digest);
    uint64_t width = piece->size / count;
    bool plain =
        !tensor->opaque && piece->size % count == 0 && width <= 16 && !(width & (width - 1));
    if (plain && piece->extent.count)
        return digest_slice(&bytes, &tensor->shape, piece, count, width, digest);
    if (plain)
        return digest_run(&bytes, 0, count, width, digest);
    /* Strings and packed types are compared as stored, slice by slice. */
    uint64_t stored = 0;
    TRY(digest_run(&bytes, 0, piece->size, 1, &stored));
    VEC_EACH (start, &piece->start)
        stored = hash_word(*start, stored);
    *digest += stored;
    return 0;
}

static int digest_tensor(struct folder *folder, const struct found_tensor *tensor, uint64_t *digest,
                         struct error *error)
{
    VEC_EACH (piece, &tensor->pieces) {
        struct source source;
        int result = source_open(&source, folder, piece->file, error);
        if (result == 0)
            result = digest_piece(&source, tensor, piece, digest, error);
        source_close(&source);
        if (result < 0)
            return fail(error, "%s %s", piece->file, error->text);
    }
    return 0;
}

static void add_difference(struct diff *diff, const struct found_tensor *tensor,
                           enum difference_kind kind, char *detail)
{
    *VEC_ADD(&diff->differences) = (struct difference){tensor->name, kind, detail};
}

static void compare_pair(struct diff *diff, const struct found_tensor *a,
                         const struct found_tensor *b)
{
    char *shape_a = shape_text(&a->shape), *shape_b = shape_text(&b->shape);
    uint64_t digest_a = 0, digest_b = 0;
    struct error error;
    if (strcmp(a->dtype, b->dtype) != 0)
        add_difference(diff, a, DIFFERS_IN_TYPE, xasprintf("%s, then %s", a->dtype, b->dtype));
    else if (strcmp(shape_a, shape_b) != 0)
        add_difference(diff, a, DIFFERS_IN_SHAPE, xasprintf("%s, then %s", shape_a, shape_b));
    else if (digest_tensor(&diff->sides[0].survey->folder, a, &digest_a, &error) < 0 ||
             digest_tensor(&diff->sides[1].survey->folder, b, &digest_b, &error) < 0)
        add_difference(diff, a, DIFFERS_UNREADABLE, xstrdup(error.text));
    else if (digest_a != digest_b)
        add_difference(diff, a, DIFFERS_IN_VALUES, NULL);
    else
        diff->same++;
    free(shape_a);
    free(shape_b);
}

void diff_compare(struct diff *diff)
{
    const struct found_checkpoint *first = diff->sides[0].checkpoint;
    const struct found_checkpoint *second = diff->sides[1].checkpoint;
    const struct found_tensor *a = first->tensors.items, *b = second->tensors.items;
    for (size_t i = 0, j = 0; i < first->tensors.count || j < second->tensors.count;) {
        bool skip_first = i < first->tensors.count && !a[i].pieces.count;
        if (skip_first || (j < second->tensors.count && !b[j].pieces.count)) {
            i += skip_first;
            j += !skip_first;
            diff->skipped++;
            continue;
        }
        int order = i == first->tensors.count    ? 1
                    : j == second->tensors.count ? -1
                                                 : strcmp(a[i].name, b[j].name);
        if (order < 0)
            add_difference(diff, &a[i++], DIFFERS_ONLY_IN_FIRST, NULL);
        else if (order > 0)
            add_difference(diff, &b[j++], DIFFERS_ONLY_IN_SECOND, NULL);
        else
            compare_pair(diff, &a[i++], &b[j++]);
    }
}

void diff_free(struct diff *diff)
{
    VEC_EACH (difference, &diff->differences)
        free(difference->detail);
    VEC_FREE(&diff->differences);
}
