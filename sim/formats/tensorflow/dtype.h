/* TensorFlow's DataType numbers, which ElasticDL's files use too. */
#pragma once
#include <stdint.h>

enum { TF_STRING = 7, TF_VARIANT = 21 };

struct tf_dtype {
    const char *name;
    int width; /* bytes an element; 0 if that is not fixed or not known */
};

struct tf_dtype tf_dtype(int64_t number);
