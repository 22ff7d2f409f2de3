/* The shard files of the real ElasticDL, SINGA and PaddlePaddle. None has a checksum, so a reader
 * checks that lengths and shapes agree, and adds the file's tensors to the checkpoint. */
#pragma once
#include "sim/inspect/source.h"
#include "sim/inspect/survey.h"

struct native_shard {
    struct span bytes; /* the whole file, which is not empty */
    const char *path;
    struct found_checkpoint *checkpoint;
    int64_t version; /* the highest that the file states; starts as NO_VERSION */
};

typedef int native_reader(struct native_shard *shard);

native_reader elasticdl_read_model;
native_reader singa_read_blobs;
native_reader paddle_read_tensor;
native_reader paddle_read_rows;

/* Whether the tensor's shape takes exactly `size` bytes. A `width` of 0 fits any. */
int native_check_size(const struct found_tensor *tensor, uint64_t width, uint64_t size,
                      struct error *error);
