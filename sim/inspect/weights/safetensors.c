#include "sim/inspect/weights/safetensors.h"

#include <ctype.h>

#include "sim/inspect/source.h"

/* The format allows 100 MB, which as a tree would take ten times that. This is 150,000 tensors. */
#define MAX_HEADER_BYTES (16 << 20)

/* The parser starts a cause with its kind, as in "truncated: ...". */
static int restate(struct error *error)
{
    if (starts_with(error->text, "truncated: "))
        return damaged(error, FOUND_TRUNCATED, "is cut short%s", strchr(error->text, ':'));
    return fail(error, "is not valid safetensors: %s", error->text);
}

/* Gives the header's bytes, its length included. */
static int locate_header(struct source *source, struct span *header, struct error *error)
{
    uint8_t prefix[SAFETENSORS_PREFIX];
    struct span bytes = span_at(source, 0, source->size, error);
    TRY(span_read(&bytes, prefix, sizeof prefix));
    if (memcmp(prefix, "version ", sizeof prefix) == 0)
        return damaged(error, FOUND_MISSING, "is a Git LFS pointer, not the file that it names");
    int64_t end = safetensors_header_end(prefix, (int64_t)source->size, error);
    if (end < 0)
        return restate(error);
    uint64_t last;
    bytes.at = end - 1;
    TRY(span_number(&bytes, 1, &last));
    if (last != '}' && !isspace((int)last))
        return fail(error, "has a header that does not end where its length says");
    if (end > MAX_HEADER_BYTES)
        return damaged(error, FOUND_UNREADABLE, "has a header of over %d MiB",
                       MAX_HEADER_BYTES >> 20);
    *header = span_at(source, 0, end, error);
    return 0;
}

int safetensors_check_length(struct folder *folder, const char *path, struct error *error)
{
    struct source source;
    struct span header;
    TRY(source_open(&source, folder, path, error));
    int result = locate_header(&source, &header, error);
    source_close(&source);
    return result;
}

static int read_header(struct source *source, struct buffer *start, struct safetensors *header,
                       struct error *error)
{
    struct span bytes;
    TRY(locate_header(source, &bytes, error));
    TRY(span_read_rest(&bytes, MAX_HEADER_BYTES, start));
    if (safetensors_parse(start->data, (int64_t)source->size, header, error) < 0)
        return restate(error);
    return 0;
}

static int64_t step_in_metadata(const struct safetensors *header)
{
    const char *text = safetensors_metadata(header, "global_step");
    text = text ? text : safetensors_metadata(header, "step");
    int64_t step = text ? take_number(&text) : -1;
    return step < 0 || *text ? NO_VERSION : step;
}

struct found_tensor *safetensors_add_tensor(struct found_checkpoint *checkpoint, const char *prefix,
                                            const struct safetensor *stored, const char *path)
{
    char *name = xasprintf("%s%s", prefix, stored->name);
    struct found_tensor *tensor = tensor_add(checkpoint, name, stored->dtype);
    free(name);
    for (size_t axis = 0; axis < stored->rank; axis++)
        VEC_PUSH(&tensor->shape, stored->shape[axis]);
    VEC_PUSH(&tensor->pieces, {xstrdup(path), stored->offset, stored->size});
    return tensor;
}

void safetensors_examine(struct folder *folder, const char *path, int shard, const char *prefix,
                         struct found_checkpoint *checkpoint)
{
    struct source source;
    struct error error;
    struct buffer start = {0};
    struct safetensors header = {0};
    int result = source_open(&source, folder, path, &error);
    if (result == 0)
        result = read_header(&source, &start, &header, &error);
    problem_from(&checkpoint->problems, result, path, shard, &error);
    checkpoint->unchecksummed = true;
    int64_t step = step_in_metadata(&header);
    VEC_EACH (stored, &header.tensors)
        safetensors_add_tensor(checkpoint, prefix, stored, path)->version = step;
    safetensors_free(&header);
    buffer_free(&start);
    source_close(&source);
}
