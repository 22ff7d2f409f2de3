/*
 * The header of a safetensors file, whoever wrote it. A file is an 8-byte little-endian length,
 * that many bytes of JSON, and then the tensors' bytes, end to end. Nothing in it is trusted.
 */
#pragma once
#include <jansson.h>
#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/base/vec.h"

enum { SAFETENSORS_PREFIX = 8 };
/* What both functions below give in place of -1 if the file ends too early. */
enum { SAFETENSORS_TRUNCATED = -4 };

/* The strings last as long as the header does. */
struct safetensor {
    const char *name;
    const char *dtype;
    size_t rank;
    int64_t *shape;
    int64_t offset, size; /* of its bytes, from the start of the file */
};

struct safetensors {
    VEC(struct safetensor) tensors; /* in the file's order; they fill it from `data_offset` on */
    int64_t data_offset;
    json_t *metadata; /* an object of strings, or NULL */
    json_t *root, *index;
};

/*
 * From the first bytes of a file, all of them if it has fewer than 8: the offset at which its
 * header ends. Negative if the file cannot hold that header.
 */
int64_t safetensors_header_end(const void *start, int64_t file_size, struct error *error);

/*
 * `start` is the file's bytes, up to safetensors_header_end. Checks what the reference reader
 * does, the file's size included. After a failure there is nothing to free.
 */
int safetensors_parse(const void *start, int64_t file_size, struct safetensors *header,
                      struct error *error);
void safetensors_free(struct safetensors *header);

/* Both give NULL if there is no such entry. */
const struct safetensor *safetensors_find(const struct safetensors *header, const char *name);
const char *safetensors_metadata(const struct safetensors *header, const char *key);
