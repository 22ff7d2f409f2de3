/* Whether slices tile a tensor, in linear time. Each boundary along each dimension gets a random
 * number, and a box is measured in those numbers in place of indices. The slices' measures add up
 * to the whole's for every choice of numbers only if each element lies in exactly one slice. */
#include "sim/formats/slices.h"

#include "runtime/base/rng.h"

#define PRIME ((UINT64_C(1) << 61) - 1)

static uint64_t boundary(size_t dimension, int64_t index)
{
    return rng_derive(rng_derive(1, dimension), index) % PRIME;
}

/* `start` is NULL for the origin. */
static uint64_t measure(const int64_t *start, const int64_t *extent, size_t rank)
{
    uint64_t product = 1;
    for (size_t i = 0; i < rank; i++) {
        int64_t from = start ? start[i] : 0;
        uint64_t side = boundary(i, from + extent[i]) + PRIME - boundary(i, from);
        product = (unsigned __int128)product * side % PRIME;
    }
    return product;
}

int dimensions_compare(const dimensions *a, const dimensions *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->items[i] != b->items[i])
            return a->items[i] < b->items[i] ? -1 : 1;
    return (a->count > b->count) - (a->count < b->count);
}

bool slice_fits(const dimensions *start, const dimensions *extent, const dimensions *shape)
{
    if (start->count != shape->count || extent->count != shape->count)
        return false;
    for (size_t i = 0; i < shape->count; i++)
        if (start->items[i] < 0 || extent->items[i] < 0 || shape->items[i] < start->items[i] ||
            extent->items[i] > shape->items[i] - start->items[i])
            return false;
    return true;
}

void tiling_add(struct tiling *tiling, const dimensions *start, const dimensions *extent)
{
    uint64_t count;
    if (count_elements(extent->items, extent->count, &count) < 0 ||
        __builtin_add_overflow(tiling->elements, count, &tiling->elements))
        tiling->elements = UINT64_MAX;
    tiling->measure =
        (tiling->measure + measure(start->items, extent->items, extent->count)) % PRIME;
}

int tiling_check(const struct tiling *tiling, const char *name, const dimensions *shape,
                 struct error *error)
{
    uint64_t count;
    if (count_elements(shape->items, shape->count, &count) < 0)
        return fail(error, "gives '%s' an impossible shape", name);
    if (tiling->elements < count)
        return fail_as(error, READ_MISSING, "lists only part of '%s'", name);
    if (tiling->elements > count || tiling->measure != measure(NULL, shape->items, shape->count))
        return fail(error, "lists slices of '%s' that overlap", name);
    return 0;
}
