/* PaddlePaddle Fluid. A file is one variable: a LoDTensor or a SelectedRows, each of which ends in
 * a tensor. */
#include <inttypes.h>

#include "sim/inspect/format.h"
#include "sim/inspect/layout/layout.h"
#include "sim/inspect/messages.pb-c.h"

#define MAX_DESCRIPTION_BYTES 1024
#define TABLE_FOLDER "__lookup_table__"

static const struct {
    const char *name;
    int width;
} types[] = {{"BOOL", 1}, {"I16", 2}, {"I32", 4}, {"I64", 8}, {"F16", 2}, {"F32", 4}, {"F64", 8}};

static int read_format_version(struct span *bytes)
{
    uint64_t version;
    TRY(span_number(bytes, 4, &version));
    return version ? fail(bytes->error, "is not a PaddlePaddle variable") : 0;
}

static int read_description(struct span *bytes, Pb__TensorDescription **description)
{
    uint8_t message[MAX_DESCRIPTION_BYTES];
    uint64_t size;
    TRY(read_format_version(bytes));
    TRY(span_number(bytes, 4, &size));
    if (size && size <= sizeof message) {
        TRY(span_read(bytes, message, size));
        if ((*description = pb__tensor_description__unpack(NULL, size, message)))
            return 0;
    }
    return fail(bytes->error, "has a tensor description that does not parse");
}

/* Adds the tensor that ends the file. */
static int read_values(struct native_shard *shard, const char *name)
{
    struct span *bytes = &shard->bytes;
    Pb__TensorDescription *description;
    TRY(read_description(bytes, &description));
    size_t type = (uint32_t)description->data_type;
    bool known = type < COUNT_OF(types);
    struct found_tensor *tensor =
        tensor_add(shard->checkpoint, name, known ? types[type].name : "OTHER");
    for (size_t i = 0; i < description->n_dimensions; i++)
        VEC_PUSH(&tensor->shape, description->dimensions[i]);
    pb__tensor_description__free_unpacked(description, NULL);
    if (!known)
        return damaged(bytes->error, FOUND_UNREADABLE, "has an unknown data type, %zu", type);

    uint64_t count, size = bytes->end - bytes->at;
    if (count_elements(tensor->shape.items, tensor->shape.count, &count) == 0 &&
        count < UINT64_MAX / 8)
        TRY(span_take(bytes, count * types[type].width, NULL));
    return native_check_size(tensor, types[type].width, size, bytes->error);
}

int paddle_read_tensor(struct native_shard *shard)
{
    uint64_t levels, size;
    TRY(read_format_version(&shard->bytes));
    TRY(span_number(&shard->bytes, 8, &levels));
    while (levels-- > 0) {
        TRY(span_number(&shard->bytes, 8, &size));
        TRY(span_take(&shard->bytes, size, NULL));
    }
    return read_values(shard, path_last_name(shard->path));
}

int paddle_read_rows(struct native_shard *shard)
{
    uint64_t rows;
    TRY(read_format_version(&shard->bytes));
    TRY(span_number(&shard->bytes, 8, &rows));
    if (rows >= UINT64_MAX / 8)
        return fail(shard->bytes.error, "has an impossible number of rows");
    TRY(span_take(&shard->bytes, 8 * (rows + 1), NULL)); /* the ids, and the table's height */

    const char *name = path_last_name(shard->path), *suffix = strrchr(name, '_');
    char *table = xasprintf("%.*s", suffix ? (int)(suffix - name) : -1, name);
    int result = read_values(shard, table);
    free(table);
    TRY(result);
    struct found_tensor *tensor =
        &shard->checkpoint->tensors.items[shard->checkpoint->tensors.count - 1];
    if (!tensor->shape.count || (uint64_t)tensor->shape.items[0] < rows)
        return fail(shard->bytes.error, "has more ids than rows");
    tensor->shape.items[0] = (int64_t)rows; /* the rest are spare */
    tensor->is_table = true;
    return 0;
}
