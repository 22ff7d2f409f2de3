/* An array in zarr 2 or 3: a JSON description, and chunks that tile the array on a regular grid. */
#pragma once
#include "sim/formats/orbax/store.h"

struct zarr_chunk {
    struct stored_value value; /* without a file if it is all zeros, and so was not stored */
    dimensions start;
};

struct zarr_array {
    const char *dtype; /* as safetensors names it */
    size_t width;
    dimensions shape;
    dimensions chunk_shape; /* a chunk at the array's edge is stored at this full size too */
    bool compressed;
    VEC(struct zarr_chunk) chunks;
};

/* Finds the chunks of the array `name`. A failure is also added to the store's. `all_stored` says
 * that the writer left out no chunk for being all zeros. The caller frees `array` in any case. */
int zarr_open(struct key_store *store, const char *name, bool is_zarr3, bool all_stored,
              struct zarr_array *array);
void zarr_free(struct zarr_array *array);

/* Decodes one chunk, checks its size, and visits the elements that lie within the array. */
int zarr_stream_chunk(struct folder *folder, const struct zarr_array *array,
                      const struct zarr_chunk *chunk, run_visitor *visit, void *context,
                      struct error *error);
/* Adds the array as a tensor, whose pieces take over the chunks' values. A chunk that was not
 * stored is said to be in `file`. */
void zarr_add_part(part_list *parts, const char *name, const char *file, struct zarr_array *array);
