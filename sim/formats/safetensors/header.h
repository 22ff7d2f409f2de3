/* What a safetensors file and a shard of ckptsim's, which is one, have in common. */
#pragma once
#include "runtime/checkpoint/safetensors.h"
#include "sim/formats/format.h"

/* Checks that the header's length is believable, and gives its bytes, the length included. */
int safetensors_locate_header(struct span bytes, struct span *header);
/* Checks the header against the file's size. The caller frees it. */
int safetensors_read_header(struct span bytes, struct safetensors *header);
struct part *safetensors_add_tensor(struct reader *reader, const struct safetensor *stored);
