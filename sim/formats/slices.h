/* Rectangular slices of a tensor, as sharded checkpoints store them. */
#pragma once
#include "sim/formats/format.h"

/* An order for sorting; 0 if they are equal. */
int dimensions_compare(const dimensions *a, const dimensions *b);
bool slice_fits(const dimensions *start, const dimensions *extent, const dimensions *shape);

/* The slices seen so far. It starts zeroed. */
struct tiling {
    uint64_t elements, measure;
};

/* The slice must fit the tensor. */
void tiling_add(struct tiling *tiling, const dimensions *start, const dimensions *extent);
/* Fails unless the slices hold each of the tensor's elements exactly once. */
int tiling_check(const struct tiling *tiling, const char *name, const dimensions *shape,
                 struct error *error);
