#include "sim/formats/tensorflow/dtype.h"

#include "runtime/base/alloc.h"

struct tf_dtype tf_dtype(int64_t number)
{
    static const struct tf_dtype types[] = {
        [1] = {"F32", 4},
        [2] = {"F64", 8},
        [3] = {"I32", 4},
        [4] = {"U8", 1},
        [5] = {"I16", 2},
        [6] = {"I8", 1},
        [TF_STRING] = {"STRING", 0},
        [8] = {"C64", 8},
        [9] = {"I64", 8},
        [10] = {"BOOL", 1},
        [11] = {"QI8", 1},
        [12] = {"QU8", 1},
        [13] = {"QI32", 4},
        [14] = {"BF16", 2},
        [15] = {"QI16", 2},
        [16] = {"QU16", 2},
        [17] = {"U16", 2},
        [18] = {"C128", 16},
        [19] = {"F16", 2},
        [TF_VARIANT] = {"VARIANT", 0},
        [22] = {"U32", 4},
        [23] = {"U64", 8},
        [24] = {"F8_E5M2", 1},
        [25] = {"F8_E4M3", 1},
    };
    if (number < 0 || number >= (int64_t)COUNT_OF(types) || !types[number].name)
        return (struct tf_dtype){"OTHER", 0};
    return types[number];
}
