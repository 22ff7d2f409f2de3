#include "sim/formats/safetensors/header.h"

#include <ctype.h>

/* The format allows 100 MB, which as a tree would take ten times that. This is 150,000 tensors. */
#define MAX_HEADER_BYTES (16 << 20)

static int restate(int64_t result, struct error *error)
{
    if (result == SAFETENSORS_TRUNCATED)
        return fail_as(error, READ_TRUNCATED, "is cut short: %s", error->text);
    return fail_within(error, "is not valid safetensors");
}

int safetensors_locate_header(struct span bytes, struct span *header)
{
    uint8_t prefix[SAFETENSORS_PREFIX];
    struct source *source = bytes.source;
    struct error *error = bytes.error;
    TRY(span_read(&bytes, prefix, sizeof prefix));
    if (memcmp(prefix, "version ", sizeof prefix) == 0)
        return fail_as(error, READ_MISSING, "is a Git LFS pointer, not the file that it names");
    int64_t end = safetensors_header_end(prefix, (int64_t)source->size, error);
    if (end < 0)
        return restate(end, error);
    uint64_t last;
    bytes.at = end - 1;
    TRY(span_number(&bytes, 1, &last));
    if (last != '}' && !isspace((int)last))
        return fail(error, "has a header that does not end where its length says");
    if (end > MAX_HEADER_BYTES)
        return fail_as(error, READ_UNCHECKED, "has a header of over %d MiB",
                       MAX_HEADER_BYTES >> 20);
    *header = span_at(source, 0, end, error);
    return 0;
}

int safetensors_read_header(struct span bytes, struct safetensors *header)
{
    struct buffer start = {0};
    TRY(safetensors_locate_header(bytes, &bytes));
    int result = span_read_rest(&bytes, MAX_HEADER_BYTES, &start);
    if (result == 0 && (result = safetensors_parse(start.data, (int64_t)bytes.source->size, header,
                                                   bytes.error)) < 0)
        result = restate(result, bytes.error);
    buffer_free(&start);
    return result;
}

static int64_t step_in_metadata(const struct safetensors *header)
{
    const char *text = safetensors_metadata(header, "global_step");
    text = text ? text : safetensors_metadata(header, "step");
    int64_t step = text ? take_number(&text) : -1;
    return step < 0 || *text ? NO_VERSION : step;
}

struct part *safetensors_add_tensor(struct reader *reader, const struct safetensor *stored)
{
    struct part *tensor = part_add_tensor(&reader->contents->parts, stored->name, stored->dtype);
    for (size_t axis = 0; axis < stored->rank; axis++)
        VEC_PUSH(&tensor->shape, stored->shape[axis]);
    VEC_PUSH(&tensor->pieces, {xstrdup(reader->path), stored->offset, stored->size});
    return tensor;
}

/* The format holds only tensors, so scripts keep their counters here. "format" names the framework
 * that wrote the file. */
static void add_metadata(struct reader *reader, const struct safetensors *header)
{
    const char *key;
    json_t *value;
    json_object_foreach (header->metadata, key, value) {
        if (strcmp(key, "format") == 0 || !json_is_string(value))
            continue;
        char *name = xasprintf("__metadata__/%s", key);
        part_add_text(&reader->contents->parts, name, json_string_value(value),
                      json_string_length(value));
        free(name);
    }
}

/* Each tensor's version is the step that the file's metadata states, if any. */
static int read_file(struct reader *reader)
{
    struct safetensors header = {0};
    TRY(safetensors_read_header(reader->bytes, &header));
    int64_t step = reader->contents->stamp.step = step_in_metadata(&header);
    VEC_EACH (stored, &header.tensors)
        safetensors_add_tensor(reader, stored)->version = step;
    add_metadata(reader, &header);
    safetensors_free(&header);
    return 0;
}

const struct file_format safetensors_format = {"safetensors", .rank = 30,
                                               .pattern = "*.safetensors", .read = read_file};
REGISTER_FORMAT(safetensors_format)
