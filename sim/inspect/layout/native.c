#include "sim/inspect/layout/native.h"

#include <inttypes.h>

int native_check_size(const struct found_tensor *tensor, uint64_t width, uint64_t size,
                      struct error *error)
{
    uint64_t count;
    if (count_elements(tensor->shape.items, tensor->shape.count, &count) < 0)
        return fail(error, "gives '%s' an impossible shape", tensor->name);
    if (width && (size % width || size / width != count))
        return fail(error, "has %" PRIu64 " bytes for '%s', which do not fit its shape", size,
                    tensor->name);
    return 0;
}
