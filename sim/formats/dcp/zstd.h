/* Items that were written through PyTorch's ZStandard extension. */
#pragma once
#include "sim/formats/part.h"

/* What the frames in `stored` stand for, in bounded memory. The caller closes it even on failure.
 */
int zstd_source_open(struct source *source, struct span stored);
/* For a piece that was found in such a source: makes it readable from the file. */
void zstd_adopt_piece(struct part_piece *piece, uint64_t stored_offset, uint64_t stored_size);
