/* The file that names the latest checkpoint. Every layout uses the text of TensorFlow's. */
#pragma once
#include <stdbool.h>

#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"

/* `paths` has the oldest first, and is not empty. */
void pointer_format(const strings *paths, struct buffer *out);

/* Fills an empty list, with the latest last. False, with no paths, unless all the text parses. */
bool pointer_parse(const struct buffer *file, strings *paths);
